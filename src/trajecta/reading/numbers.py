"""Numbers as people write them: decimal commas, thousands marks and assay bounds."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajecta.arrays import Floats, Ints
from trajecta.reading.files import BLANKS, NONE, Cells

_STATA_BLANKS = (f".{letter}" for letter in f"_{ascii_lowercase}")  # which are SAS's too
_BLANKS = frozenset(blank.strip().casefold() for blank in (*BLANKS, NONE, *_STATA_BLANKS))
_TRUTHS = {"true": 1.0, "false": 0.0}
_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 is a thousand and more, or one and a bit
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_BOUND = re.compile(r"[<>≤≥]=?\s*(.+)|(.+)\+")
_COMMA_TO_POINT = bytes.maketrans(b",", b".")
_TABLE_SAMPLE = 30_000
_COLUMN_SAMPLE = 1000


class Reading(IntEnum):
    """How a cell was read."""

    PLAIN = 0
    BOUND = 1
    AMBIGUOUS = 2
    NOT_A_NUMBER = 3


@dataclass(frozen=True)
class Marks:
    """What a table's other cells prove that a point and a comma are used for."""

    decimal: str = "."
    thousands: str = ""

    def is_decimal(self, mark: str) -> bool:
        return mark in self.decimal and mark not in self.thousands


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANKS


def marks_shown(columns: Iterable[Cells]) -> Marks:
    text = [cells for cells in columns if cells.type == pa.string()]
    rows = _TABLE_SAMPLE // max(len(text), 1)
    cells = pa.chunked_array([part for cells in text for part in cells[:rows].chunks], pa.string())
    if not _any(cells, r",|\.\d{3}\.\d"):
        return Marks()
    cells = pc.utf8_trim_whitespace(cells)
    cells = cells.filter(pc.invert(pc.match_substring_regex(cells, f"^{_EITHER}$")))
    decimal = [mark for mark in ".," if _any(cells, rf"^[-+]?\d+[{mark}]\d+$")]
    thousands = [
        mark
        for mark, other in (".,", ",.")
        if _any(cells, rf"^[-+]?\d{{1,3}}([{mark}]\d{{3}})+([{mark}]\d{{3}}|[{other}]\d+)$")
    ]
    decimal += ["," if mark == "." else "." for mark in thousands]
    return Marks("".join(decimal) or ".", "".join(thousands))


def is_text(cells: Cells) -> bool:
    """Whether words outnumber numbers, judged on cells from all down the column."""
    if cells.type != pa.string():
        return False
    top = cells[:_COLUMN_SAMPLE].drop_null()
    if cells.null_count == len(cells) or (len(top) and _cast(top) is not None):
        return False
    held = cells.drop_null()
    sample = held.take(np.arange(0, len(held), len(held) // _COLUMN_SAMPLE + 1))
    values, readings = read_numbers(sample, Marks(".,"))
    return bool((readings == Reading.NOT_A_NUMBER).sum() > np.isfinite(values).sum())


def read_numbers(cells: Cells, marks: Marks) -> tuple[Floats, Ints]:
    """Each cell's value, or NaN, and its Reading."""
    readings = np.zeros(len(cells), dtype=np.int8)
    if cells.type != pa.string():
        return cells.cast(pa.float64(), safe=False).to_numpy(), readings
    text, plain = cells, _PLAIN
    if marks.is_decimal(",") and (marks.is_decimal(".") or not _holds_point(cells)):
        text = _commas_as_points(cells)
    elif not marks.is_decimal("."):
        plain = r"\d+"
    # A cast that fails is slow, so the top of the column is tried first.
    if plain == _PLAIN and (len(text) < _COLUMN_SAMPLE or _cast(text[:_COLUMN_SAMPLE]) is not None):
        values = _cast(text)
        if values is not None:
            return values, readings
    text = pc.utf8_trim_whitespace(text)
    is_plain = pc.match_substring_regex(text, f"^({plain})$")
    values = pc.if_else(is_plain, text, None).cast(pa.float64()).to_numpy().copy()
    rows = np.flatnonzero(~is_plain.fill_null(True).to_numpy())
    if len(rows):
        others = cells.take(rows).combine_chunks().dictionary_encode()
        read = np.array([_number(cell, marks) for cell in others.dictionary.to_pylist()])
        values[rows], readings[rows] = read[others.indices.to_numpy()].T
    return values, readings


def _cast(text: Cells) -> Floats | None:
    try:
        values: Floats = text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values


def _holds_point(cells: Cells) -> bool:
    return any(b"." in chunk.buffers()[2].to_pybytes() for chunk in cells.chunks)


def _commas_as_points(cells: Cells) -> Cells:
    """Done on the bytes, which is many times quicker than cell by cell."""
    chunks = []
    for chunk in cells.chunks:
        valid, offsets, text = chunk.buffers()
        buffers = [valid, offsets, pa.py_buffer(text.to_pybytes().translate(_COMMA_TO_POINT))]
        chunks.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, pa.string())


def _any(cells: Cells, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _number(cell: str, marks: Marks) -> tuple[float, Reading]:
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()
    if is_blank(text):
        return np.nan, Reading.PLAIN
    if text.casefold() in _TRUTHS:
        return _TRUTHS[text.casefold()], Reading.PLAIN
    reading = Reading.PLAIN
    if bound := _BOUND.fullmatch(text):
        text, reading = bound[1] or bound[2], Reading.BOUND
    if re.fullmatch(_EITHER, text):
        mark = text[-4]
        if (mark in marks.decimal) == (mark in marks.thousands):
            return np.nan, Reading.AMBIGUOUS
        if mark in marks.thousands:
            text = text.replace(mark, "")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    return (float(text), reading) if re.fullmatch(_PLAIN, text) else (np.nan, Reading.NOT_A_NUMBER)
