"""The sheets of an xlsx workbook, as text tables."""

import csv
import io
import re
import zipfile
from collections.abc import Set
from pathlib import Path
from typing import Any

from trajecta.reading.delimited import delimited_table
from trajecta.reading.files import MAX_CELLS, Table, require_within, unreadable

MAX_WORKBOOK_BYTES = 500 * 10**6  # once unpacked
_MERGED = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")


def workbook_tables(path: Path, content: bytes, known: Set[str]) -> list[Table]:
    from openpyxl import load_workbook

    texts = {}
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        unpacked = sum(part.file_size for part in archive.infolist())
        require_within(path, unpacked, MAX_WORKBOOK_BYTES, "bytes once unpacked")
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some writers state them wrongly
            rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
            if any(map(any, rows)):
                width, text = max(map(len, rows)), io.StringIO()
                require_within(path, width * len(rows), MAX_CELLS, "cells")
                rows = [row + [""] * (width - len(row)) for row in rows]
                # openpyxl gives merged cells only when it holds every cell in memory.
                _fill_merged(rows, _MERGED.findall(archive.read(sheet._worksheet_path)))
                csv.writer(text).writerows(rows)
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


def _fill_merged(rows: list[list[str]], ranges: list[bytes]) -> None:
    """Repeat a merged cell's value in each row that it spans and that holds anything else."""
    from openpyxl.utils import range_boundaries

    is_filled = list(map(any, rows))
    for cells in ranges:
        column, top, _, bottom = range_boundaries(cells.decode())
        for row in range(top, min(bottom, len(rows))):
            if is_filled[row] and column <= len(rows[row]):
                rows[row][column - 1] = rows[top - 1][column - 1]
