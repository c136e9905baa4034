"""Text tables: finding the header and the separator, and loading columns as text."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from string import digits
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from trajecta.arrays import Ints
from trajecta.cohort.measures import header_key
from trajecta.reading.files import (
    BLANKS,
    MAX_COLUMNS,
    Cells,
    Table,
    as_utf8,
    require_within,
    unreadable,
)
from trajecta.reading.findings import READ, Findings

MAX_TITLE_ROWS = 30
MAX_ROW_BYTES = 2**21
MAX_RAGGED_ROWS = 1000
_LINE = re.compile(rb"[^\r\n]*(\r\n|\r|\n|$)")
_SPACED_HEADER = re.compile(r'fsid |measure:|[lr]h\.|"[^"]+" "', re.IGNORECASE)  # FreeSurfer, R


def delimited_table(path: Path, content: bytes, known: Set[str]) -> Table:
    """The header is the row, near the top, that holds the most `known` keys."""
    header, body = _open(path, content, known)
    return Table(path, header, body.load)


def delimited_blocks(path: Path, known: Set[str], size: int) -> Iterator[Table]:
    """The table in blocks of about `size` bytes. Load each before taking the next."""
    blocks = _whole_rows(path, size)
    header, body = _open(path, next(blocks), known)
    yield Table(path, header, body.load)
    for content in blocks:
        if body.delimiter == " ":
            content = _single_spaced(content)
        body = replace(body, content=content, start=0, first_row=body.first_row + body.rows)
        yield Table(path, header, body.load)


def _whole_rows(path: Path, size: int) -> Iterator[bytes]:
    """The file as UTF-8, cut at line ends that lie outside quotes."""
    with path.open("rb") as file:
        pieces: Iterator[bytes] = iter(partial(file.read, size), b"")
        if file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            pieces = map(str.encode, codecs.iterdecode(pieces, "utf-16", "replace"))
        rest = b""
        for piece in pieces:
            text = rest + piece
            line_end = b"\n" if b"\n" in text else b"\r"
            end = last = text.rfind(line_end) + 1
            quotes = text.count(b'"', 0, end)
            while quotes % 2 and end > max(last - MAX_ROW_BYTES, 0):
                start = text.rfind(line_end, 0, end - 1) + 1
                quotes, end = quotes - text.count(b'"', start, end), start
            if quotes % 2 or not end:  # then the odd quote is inside a cell, as in 5'10"
                end = last or len(text) * (len(text) > MAX_ROW_BYTES)
            text, rest = text[:end], text[end:]
            if text:
                yield as_utf8(text)
        if rest:
            yield as_utf8(rest)


def _open(path: Path, content: bytes, known: Set[str]) -> tuple[tuple[str, ...], "_Body"]:
    top = islice(_LINE.finditer(content, 0, MAX_ROW_BYTES), MAX_TITLE_ROWS + 1)
    lines = [line[0] for line in top]
    if b"\0" in content[:1024]:
        raise unreadable(path, "is not a text table. Unpack it, or save it as CSV or xlsx.")
    texts = [line.decode(errors="replace") for line in lines]
    best, row, delimiter, header = (0, 0), 0, ",", []
    for number, text in enumerate(texts):
        for mark in ",;\t|" + " " * bool(_SPACED_HEADER.match(text)):
            if mark != "," and mark not in text:
                continue
            cells = _split(text, mark) if mark in text else [text.strip()]
            words = [header_key(cell) for cell in cells if cell.lstrip("-")[:1] not in digits]
            if words and (score := (sum(word in known for word in words), len(cells))) > best:
                best, row, delimiter, header = score, number, mark, cells
    if not header:
        raise unreadable(path, "has no header row: it is empty, or is not a table.")
    require_within(path, len(header), MAX_COLUMNS, "columns")
    if row:
        header = _under_groups(header, _split(texts[row - 1], delimiter))

    filled = [text for text in texts[row + 1 :] if text.strip()]
    if filled and all(len(_split(text, delimiter)) == len(header) + 1 for text in filled):
        below = [_split(text, delimiter) for text in filled]
        is_quoted, first_cells = filled[0].startswith('"'), {cells[0] for cells in below}
        # R gives its row names no header. Among commas it could be a decimal comma instead.
        has_names = len(first_cells) == len(below) and (is_quoted or delimiter != ",")
        ends_with_separator = bool(header[-1]) and not any(cells[-1] for cells in below)
        if has_names != ends_with_separator:  # with both or neither, the rows are refused
            header.insert(0 if has_names else len(header), "")
    start = sum(map(len, lines[: row + 1]))
    if delimiter == " ":
        content, start = _single_spaced(content[start:]), 0
    return tuple(header), _Body(path, content, start, row + 2, delimiter, len(header))


def _under_groups(header: list[str], above: list[str]) -> list[str]:
    """A header of two rows: Age under Visit 1 and again under Visit 2 is Age Visit 1, and so on."""
    counts = Counter(filter(None, header))
    if len(above) != len(header) or sum(map(bool, above)) < 2 or len(counts) == counts.total():
        return header
    groups: Iterator[str] = accumulate(above, lambda group, cell: cell or group)
    joined = [
        f"{name} {group}" if counts[name] > 1 else name or cell
        for name, cell, group in zip(header, above, groups, strict=True)
    ]
    return joined if len(set(joined)) > len(set(header)) else header


def _single_spaced(content: bytes) -> bytes:
    return b"\n".join(b" ".join(line.split()) for line in content.splitlines())


def _split(line: str, delimiter: str) -> list[str]:
    try:
        text = line.strip() if delimiter == " " else line
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


@dataclass
class _Body:
    """The rows below a header."""

    path: Path
    content: bytes
    start: int
    first_row: int
    delimiter: str
    width: int
    rows: int = 0  # once loaded, with the empty ones

    def load(self, positions: Sequence[int], findings: Findings) -> tuple[list[Cells], Ints]:
        skipped: list[int] = []
        ragged: list[int] = []

        def skip(row: Any) -> str:
            skipped.append(row.number - 1)
            if row.text.strip(self.delimiter + " \t\x1a"):
                ragged.append(row.number - 1)
            return "skip" if len(ragged) < MAX_RAGGED_ROWS else "error"

        # Only a single thread knows a row's number, so it reads a file that has a ragged row.
        table = self._parse(positions, None)
        if table is None:
            table = self._parse(positions, skip)
        first = findings.places(self.path, np.array([self.first_row]))
        findings.refuse(
            first + np.array(ragged, dtype=np.int64),
            f"does not have the header's {self.width} cells. Look for a stray separator or quote.",
        )
        if table is None:
            findings.raise_problems()
            raise unreadable(self.path, "has a quote that is never closed, or a row of over 2 MB.")
        self.rows = rows = len(table) + len(skipped)
        findings.refuse(
            first + np.array(self._unclosed_quotes(rows), dtype=np.int64),
            "has a quote that is never closed, which hides the rows below it.",
        )
        findings.count(READ, visits=len(skipped))
        findings.count("empty rows", visits=len(skipped) - len(ragged))
        findings.count("rows with too few or too many cells", visits=len(ragged))
        return table.columns, first + np.delete(np.arange(rows), skipped)

    def _has_quotes(self) -> bool:
        return self.content.find(b'"', self.start) >= 0

    def _parse(self, positions: Sequence[int], on_ragged_row: Any) -> Any:
        """An Arrow table of text, or None if Arrow cannot make one."""
        wanted = list(map(str, positions))
        # Threads hold every column at once, which wastes memory where few are wanted.
        is_large = len(self.content) > MAX_ROW_BYTES and 2 * len(positions) > self.width
        reading = arrow_csv.ReadOptions(
            use_threads=on_ragged_row is None and is_large,
            block_size=MAX_ROW_BYTES,
            column_names=list(map(str, range(self.width))),
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.delimiter,
            newlines_in_values=self._has_quotes(),
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged_row,
        )
        converting = arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(wanted, pa.string()),
            include_columns=wanted,
            null_values=BLANKS,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        body = pa.BufferReader(memoryview(self.content)[self.start :] or b"\n")
        try:
            return arrow_csv.read_csv(body, reading, parsing, converting)
        except pa.ArrowInvalid:
            return None

    def _unclosed_quotes(self, rows: int) -> list[int]:
        """The row at which one opens, if any. Arrow would take all that follows as one cell."""
        if not self._has_quotes():
            return []
        line_end = b"\n" if b"\n" in self.content else b"\r"
        body = np.frombuffer(self.content, np.uint8)[self.start : -1]
        pieces = np.array_split(body, len(body) // 2**18 + 1)  # far quicker than bytes.count
        if sum(np.count_nonzero(piece == ord(line_end)) for piece in pieces) < rows:
            return []
        text = io.StringIO(self.content[self.start :].decode(), newline="")
        complete = 0
        try:
            for _ in csv.reader(text, delimiter=self.delimiter, strict=True):
                complete += 1
        except csv.Error:
            return [complete]
        return []
