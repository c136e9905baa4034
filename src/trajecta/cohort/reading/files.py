"""CSV, TSV, xlsx and Parquet files, opened as far as their headers."""

import csv
import io
import zipfile
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from trajecta.arrays import Ints
from trajecta.cohort.measures import header_key
from trajecta.cohort.reading.findings import Findings, Problem, ReadingError

MOST_BYTES = 2 * 10**9  # of text, Parquet or genotypes, a file or a folder
MOST_WORKBOOK_BYTES = 500 * 10**6  # once unpacked
MOST_CELLS = 5 * 10**8  # of a Parquet file, which can be far smaller than its contents
MOST_COLUMNS = 20_000
MOST_TITLE_ROWS = 30
BLANKS = ("", " ", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", ".", "-", "#N/A")
TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")
_LONGEST_ROW = 2**21

Cells = Any  # a pyarrow ChunkedArray
Loader = Callable[[Sequence[int], Findings], tuple[list[Cells], Ints]]


@dataclass(frozen=True)
class Table:
    """`load(positions, findings)` gives those columns, and each row's place."""

    path: Path
    header: tuple[str, ...]
    load: Loader

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(header_key, self.header))


def unreadable(path: Path, message: str) -> ReadingError:
    return ReadingError([Problem(str(path), message)])


def require_within(path: Path, size: int, limit: int, unit: str = "bytes") -> None:
    if size > limit:
        raise unreadable(
            path,
            f"has {size:,} {unit}, and the limit is {limit:,}. Keep only what the study needs.",
        )


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise unreadable(path, "there is no such file.")
    require_within(path, path.stat().st_size, MOST_BYTES)
    return path.read_bytes()


def as_utf8(content: bytes) -> bytes:
    if content.isascii():
        return content
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode()


def open_tables(path: Path, known: Set[str]) -> list[Table]:
    """The tables in a file, workbook or folder. `known` header keys tell a header from a title."""
    if path.is_dir():
        found = [*path.glob("*"), *path.glob("phenotype/*"), *path.glob("sub-*/*_sessions.tsv")]
        files = [
            file
            for file in sorted(found)
            if file.suffix.lower() in TABLE_ENDINGS and not file.name.startswith((".", "~$"))
        ]
        if not files:
            raise unreadable(path, f"holds no table ({', '.join(TABLE_ENDINGS)}).")
        require_within(path, sum(file.stat().st_size for file in files), MOST_BYTES)
        return [table for file in files for table in open_tables(file, known)]
    content = read_bytes(path)
    if content.startswith(b"PAR1"):
        return [_parquet(path, content)]
    if content.startswith(b"PK\x03\x04"):
        return _workbook(path, content, known)
    return [_delimited(path, as_utf8(content), known)]


def _delimited(path: Path, content: bytes, known: Set[str]) -> Table:
    lines = content[:_LONGEST_ROW].splitlines(keepends=True)[: MOST_TITLE_ROWS + 1]
    if b"\0" in content[:1024]:
        raise unreadable(path, "is not a text table. Save it as CSV, TSV, xlsx or Parquet.")
    best, row, delimiter, header = (0, 0), 0, ",", []
    for number, line in enumerate(lines):
        if len(line) > csv.field_size_limit() * 8 or not line.strip():
            continue
        for mark in ",;\t| ":
            cells = _split(line.decode(errors="replace"), mark)
            recognised = len(known & {header_key(cell) for cell in cells})
            # Spaces separate a header only if it is recognised: any title has spaces too.
            score = (recognised, len(cells)) if mark != " " or recognised > 1 else (0, 0)
            if score > best:
                best, row, delimiter, header = score, number, mark, cells
        if best[0] >= 3:
            break
    if not header:
        raise unreadable(path, "has no header row: it is empty, or is not a table.")
    require_within(path, len(header), MOST_COLUMNS, "columns")
    body = memoryview(content)[sum(map(len, lines[: row + 1])) :]
    if delimiter == " ":
        body = memoryview(b"\n".join(b" ".join(line.split()) for line in bytes(body).splitlines()))
    return Table(path, tuple(header), partial(_load, path, body, delimiter, len(header), row + 2))


def _split(line: str, delimiter: str) -> list[str]:
    try:
        text = line.strip() if delimiter == " " else line
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _load(
    path: Path,
    body: memoryview,
    delimiter: str,
    width: int,
    first_row: int,
    positions: Sequence[int],
    findings: Findings,
) -> tuple[list[Cells], Ints]:
    skipped: list[int] = []
    ragged: list[int] = []

    def skip(row: Any) -> str:
        skipped.append(row.number - 1)
        if row.text.strip(delimiter + " \t\x1a"):
            ragged.append(row.number - 1)
        return "skip" if len(ragged) <= 1000 else "error"

    wanted = [str(position) for position in positions]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body or b"\n"),
            # Only a single thread knows a row's number.
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=_LONGEST_ROW,
                column_names=list(map(str, range(width))),
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                null_values=BLANKS,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        table = None
    places = findings.places(path, np.array([first_row]))
    findings.refuse(
        places + np.array(ragged, dtype=np.int64),
        f"does not have the header's {width} cells. Look for a stray separator or quote.",
    )
    if table is None:
        findings.raise_problems()
        raise unreadable(path, "has a quote that is never closed, or a row of over 2 MB.")
    findings.count("empty rows", visits=len(skipped) - len(ragged))
    return table.columns, places + np.delete(np.arange(len(table) + len(skipped)), skipped)


def _workbook(path: Path, content: bytes, known: Set[str]) -> list[Table]:
    from openpyxl import load_workbook

    texts = {}
    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        unpacked = sum(part.file_size for part in parts)
        require_within(path, unpacked, MOST_WORKBOOK_BYTES, "bytes once unpacked")
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some writers state them wrongly
            rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
            if any(map(any, rows)):
                width, text = max(map(len, rows)), io.StringIO()
                require_within(path, width * len(rows), MOST_CELLS, "cells")
                csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
                texts[sheet.title] = text.getvalue().encode()
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError):
        raise unreadable(path, "is not an xlsx workbook. Unpack it, or save it as xlsx.") from None
    if not texts:
        raise unreadable(path, "is empty.")
    return [_delimited(Path(f"{path}[{title}]"), text, known) for title, text in texts.items()]


def _shown(cell: Any) -> str:
    """The cell as text, with the leading zeros that its format shows."""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else " ".join(str(cell.value).splitlines())


def _parquet(path: Path, content: bytes) -> Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
    except (pa.ArrowException, OSError):
        raise unreadable(path, "is a damaged Parquet file. Export it again.") from None
    header = tuple(field.name for field in file.schema_arrow if not pa.types.is_nested(field.type))
    require_within(path, len(header), MOST_COLUMNS, "columns")
    require_within(path, file.metadata.num_rows * len(header), MOST_CELLS, "cells")

    def load(positions: Sequence[int], findings: Findings) -> tuple[list[Cells], Ints]:
        try:
            columns = [
                cells if pa.types.is_floating(cells.type) else cells.cast(pa.string())
                for cells in file.read([header[position] for position in positions]).columns
            ]
        except (pa.ArrowException, OSError):
            raise unreadable(path, "is a damaged Parquet file. Export it again.") from None
        return columns, findings.places(path, np.arange(file.metadata.num_rows) + 1)

    return Table(path, header, load)
