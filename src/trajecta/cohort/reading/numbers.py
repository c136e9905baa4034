"""Numbers as people write them: decimal commas, thousands marks and assay bounds."""

import re
import unicodedata
from collections.abc import Iterable, Set
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajecta.arrays import Floats, Ints
from trajecta.cohort.reading.files import BLANKS, Cells

_BLANKS = frozenset(blank.strip().casefold() for blank in BLANKS)
_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 is a thousand and more, or one and a bit
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_BOUND = re.compile(r"[<>≤≥]=?\s*(.+)|(.+)\+")
_DECIMAL_EVIDENCE = {
    ",": r"^\s*[-+]?(\d+,\d+|\d{1,3}([. \x{a0}\x{202f}]\d{3})+,\d+|\d{1,3}(\.\d{3}){2,})\s*$",
    ".": r"^\s*[-+]?(\d+\.\d+|\d{1,3}([, \x{a0}\x{202f}]\d{3})+\.\d+|\d{1,3}(,\d{3}){2,})\s*$",
}
_CELLS_SAMPLED = 200_000


class Reading(IntEnum):
    """How a cell was read."""

    PLAIN = 0
    BOUND = 1
    AMBIGUOUS = 2
    NOT_A_NUMBER = 3


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANKS


def decimal_marks(columns: Iterable[Cells]) -> set[str]:
    """The decimal marks that the top of these columns shows beyond doubt."""
    text = [cells for cells in columns if cells.type == pa.string()]
    rows = _CELLS_SAMPLED // max(len(text), 1)
    cells = pa.chunked_array([part for cells in text for part in cells[:rows].chunks], pa.string())
    if not _any_holds(cells, ","):
        return {"."}
    cells = cells.filter(pc.invert(pc.match_substring_regex(cells, rf"^\s*{_EITHER}\s*$")))
    return {
        mark
        for mark, pattern in _DECIMAL_EVIDENCE.items()
        if pc.any(pc.match_substring_regex(cells, pattern)).as_py()
    }


def read_numbers(cells: Cells, marks: Set[str]) -> tuple[Floats, Ints]:
    """Each cell's value, or NaN, and its Reading. `marks` are the table's decimal marks."""
    readings = np.zeros(len(cells), dtype=np.int8)
    if cells.type != pa.string():
        return cells.cast(pa.float64()).to_numpy(), readings
    if len(marks) > 1:
        marks = decimal_marks([cells]) or marks
    text = cells
    if marks == {","} and not _any_holds(cells, "."):
        text = pc.replace_substring(cells, ",", ".")
    points_are_decimal = "," not in marks or text is not cells
    if points_are_decimal:
        try:
            # A failing cast is slow, so the top of the column is tried first.
            text[:1000].cast(pa.float64())
            return text.cast(pa.float64()).to_numpy(), readings
        except pa.ArrowInvalid:
            text = pc.utf8_trim_whitespace(text)
    plain = pc.match_substring_regex(text, f"^({_PLAIN})$" if points_are_decimal else r"^\d+$")
    values = pc.if_else(plain, text, None).cast(pa.float64()).to_numpy().copy()
    rows = np.flatnonzero(~plain.fill_null(True).to_numpy())
    if len(rows):
        others = cells.take(rows).combine_chunks().dictionary_encode()
        read = np.array([_number(cell, marks) for cell in others.dictionary.to_pylist()])
        values[rows], readings[rows] = read[others.indices.to_numpy()].T
    return values, readings


def _any_holds(cells: Cells, character: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, character)).as_py())


def _number(cell: str, marks: Set[str]) -> tuple[float, Reading]:
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()
    if is_blank(text):
        return np.nan, Reading.PLAIN
    reading = Reading.PLAIN
    if bound := _BOUND.fullmatch(text):
        text, reading = bound[1] or bound[2], Reading.BOUND
    if re.fullmatch(_EITHER, text):
        mark = text[-4]
        if len(marks) > 1 or (not marks and mark == ","):
            return np.nan, Reading.AMBIGUOUS
        if marks and mark not in marks:
            text = text.replace(mark, "")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    return (float(text), reading) if re.fullmatch(_PLAIN, text) else (np.nan, Reading.NOT_A_NUMBER)
