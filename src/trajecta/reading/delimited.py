"""Text tables: finding the header and the separator, and loading columns as text."""

import csv
import io
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import islice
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
    require_within,
    unreadable,
)
from trajecta.reading.findings import READ, Findings

MAX_TITLE_ROWS = 30
_LONGEST_ROW = 2**21
_MOST_RAGGED_ROWS = 1000
_LINE = re.compile(rb"[^\r\n]*(\r\n|\r|\n|$)")
_SPACED_HEADER = re.compile(r"fsid |measure:|[lr]h\.", re.IGNORECASE)  # only FreeSurfer's are


def delimited_table(path: Path, content: bytes, known: Set[str]) -> Table:
    """The header is the row, near the top, that holds the most `known` keys."""
    top = islice(_LINE.finditer(content, 0, _LONGEST_ROW), MAX_TITLE_ROWS + 1)
    lines = [line[0] for line in top]
    if b"\0" in content[:1024]:
        raise unreadable(path, "is not a text table. Save it as CSV, TSV, xlsx or Parquet.")
    best, row, delimiter, header = (0, 0), 0, ",", []
    for number, line in enumerate(lines):
        text = line.decode(errors="replace")
        for mark in ",;\t|" + " " * bool(_SPACED_HEADER.match(text)):
            cells = _split(text, mark) if mark in text else [text.strip()]
            words = {header_key(cell) for cell in cells if cell.lstrip("-")[:1] not in digits}
            if words and (score := (len(known & words), len(cells))) > best:
                best, row, delimiter, header = score, number, mark, cells
    if not header:
        raise unreadable(path, "has no header row: it is empty, or is not a table.")
    require_within(path, len(header), MAX_COLUMNS, "columns")
    start = sum(map(len, lines[: row + 1]))
    if delimiter == " ":
        content = b"\n".join(b" ".join(line.split()) for line in content[start:].splitlines())
        start = 0
    body = _Body(path, content, start, row + 2, delimiter, len(header))
    return Table(path, tuple(header), body.load)


def _split(line: str, delimiter: str) -> list[str]:
    try:
        text = line.strip() if delimiter == " " else line
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


@dataclass(frozen=True)
class _Body:
    path: Path
    content: bytes
    start: int
    first_row: int
    delimiter: str
    width: int

    def load(self, positions: Sequence[int], findings: Findings) -> tuple[list[Cells], Ints]:
        skipped: list[int] = []
        ragged: list[int] = []

        def skip(row: Any) -> str:
            skipped.append(row.number - 1)
            if row.text.strip(self.delimiter + " \t\x1a"):
                ragged.append(row.number - 1)
            return "skip" if len(ragged) < _MOST_RAGGED_ROWS else "error"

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
        rows = len(table) + len(skipped)
        findings.refuse(
            first + np.array(self._unclosed_quotes(rows), dtype=np.int64),
            "has a quote that is never closed, which hides the rows below it.",
        )
        findings.count(READ, visits=len(skipped))
        findings.count("empty rows", visits=len(skipped))
        return table.columns, first + np.delete(np.arange(rows), skipped)

    def _has_quotes(self) -> bool:
        return self.content.find(b'"', self.start) >= 0

    def _parse(self, positions: Sequence[int], on_ragged_row: Any) -> Any:
        """An Arrow table of text, or None if Arrow cannot make one."""
        wanted = list(map(str, positions))
        # Threads hold every column at once, which wastes memory where few are wanted.
        is_large = len(self.content) > _LONGEST_ROW and 2 * len(positions) > self.width
        reading = arrow_csv.ReadOptions(
            use_threads=on_ragged_row is None and is_large,
            block_size=_LONGEST_ROW,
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
        if self.content.count(line_end, self.start, -1) < rows:
            return []
        text = io.StringIO(self.content[self.start :].decode(), newline="")
        complete = 0
        try:
            for _ in csv.reader(text, delimiter=self.delimiter, strict=True):
                complete += 1
        except csv.Error:
            return [complete]
        return []
