"""The sheets of an xlsx workbook, as text tables."""

import csv
import io
import re
import zipfile
from collections.abc import Set
from pathlib import Path
from typing import Any

from trajecta.reading.delimited import delimited_table
from trajecta.reading.files import CELL_BYTES, Table, require_unpacked, unreadable

MAX_WORKBOOK_BYTES = 500 * 10**6  # once unpacked
_MERGED = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")


def workbook_tables(
    path: Path, content: bytes, known: Set[str], max_unpacked: int | None = None
) -> list[Table]:
    from openpyxl import load_workbook

    texts, limit = {}, max_unpacked or MAX_WORKBOOK_BYTES
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        require_unpacked(path, sum(part.file_size for part in archive.infolist()), limit)
        held = 0  # counted as it grows: empty cells and repeated text take no room in the file
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":  # whoever sent the workbook did not see it
                continue
            sheet.reset_dimensions()  # some writers state them wrongly
            rows = []
            for cells in sheet.iter_rows():
                rows.append([_shown(cell) for cell in cells])
                held += CELL_BYTES * (len(cells) + 1) + sum(map(len, rows[-1]))
                require_unpacked(path, held, limit)
            if any(map(any, rows)):
                width, text = max(map(len, rows)), io.StringIO()
                held += CELL_BYTES * sum(width - len(row) for row in rows)
                require_unpacked(path, held, limit)
                rows = [row + [""] * (width - len(row)) for row in rows]
                # openpyxl gives merged cells only when it holds every cell in memory.
                _fill_merged(rows, _MERGED.findall(archive.read(sheet._worksheet_path)))
                require_unpacked(path, sum(len(cell) for row in rows for cell in row), limit)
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
