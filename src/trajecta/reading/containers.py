"""The tables in a folder, a workbook, a Parquet file or a text file."""

import csv
import io
import zipfile
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from trajecta.arrays import Ints
from trajecta.reading.delimited import delimited_table
from trajecta.reading.files import (
    MAX_BYTES,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_WORKBOOK_BYTES,
    Cells,
    Table,
    as_utf8,
    read_bytes,
    require_within,
    unreadable,
)
from trajecta.reading.findings import Findings

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")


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
        require_within(path, sum(file.stat().st_size for file in files), MAX_BYTES)
        return [table for file in files for table in open_tables(file, known)]
    content = read_bytes(path)
    if content.startswith(b"PAR1"):
        return [_parquet(path, content)]
    if content.startswith(b"PK\x03\x04"):
        return _workbook(path, content, known)
    return [delimited_table(path, as_utf8(content), known)]


def _workbook(path: Path, content: bytes, known: Set[str]) -> list[Table]:
    from openpyxl import load_workbook

    texts = {}
    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        unpacked = sum(part.file_size for part in parts)
        require_within(path, unpacked, MAX_WORKBOOK_BYTES, "bytes once unpacked")
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some writers state them wrongly
            rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
            if any(map(any, rows)):
                width, text = max(map(len, rows)), io.StringIO()
                require_within(path, width * len(rows), MAX_CELLS, "cells")
                csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
                texts[sheet.title] = text.getvalue().encode()
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError):
        raise unreadable(path, "is not an xlsx workbook. Unpack it, or save it as xlsx.") from None
    if not texts:
        raise unreadable(path, "is empty.")
    return [delimited_table(Path(f"{path}[{title}]"), text, known) for title, text in texts.items()]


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
    require_within(path, len(header), MAX_COLUMNS, "columns")
    require_within(path, file.metadata.num_rows * len(header), MAX_CELLS, "cells")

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
