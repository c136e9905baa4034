"""The tables in a folder, a file, a file's bytes or a DataFrame."""

from collections.abc import Iterator, Set
from pathlib import Path

import pandas as pd

from trajecta.reading.delimited import delimited_blocks, delimited_table
from trajecta.reading.files import (
    MAX_BYTES,
    MAX_CELLS,
    Table,
    as_utf8,
    read_bytes,
    require_within,
    unreadable,
)
from trajecta.reading.typed_tables import dataframe_table, typed_blocks
from trajecta.reading.workbooks import workbook_tables

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".sav", ".zsav", ".dta", ".sas7bdat", ".xpt")
BLOCK_BYTES = 2**23
BLOCK_CELLS = 2**20
_WORKBOOK_START = b"PK\x03\x04"

Visits = Path | str | bytes | pd.DataFrame  # a path, a file's contents, or a table


def path_of(visits: Visits) -> Path:
    """What messages call the visits."""
    if isinstance(visits, Path | str):
        return Path(visits)
    return Path("the file" if isinstance(visits, bytes) else "the DataFrame")


def open_tables(visits: Visits, known: Set[str], max_unpacked: int | None = None) -> list[Table]:
    """Every table, opened as far as its header. `known` header keys tell a header from a title."""
    path = path_of(visits)
    if isinstance(visits, pd.DataFrame):
        return [dataframe_table(path, visits)]
    if not isinstance(visits, bytes) and path.is_dir():
        return [
            table for file in _files_in(path) for table in open_tables(file, known, max_unpacked)
        ]
    content = visits if isinstance(visits, bytes) else read_bytes(path)
    require_within(path, len(content), MAX_BYTES)
    if content.startswith(_WORKBOOK_START):
        return workbook_tables(path, content, known, max_unpacked)
    typed = list(typed_blocks(path, content, content, MAX_CELLS, max_unpacked))
    return typed or [delimited_table(path, as_utf8(content), known)]


def table_blocks(path: Path, known: Set[str]) -> Iterator[Table]:
    """A large file's one table as blocks of rows, each to be loaded before the next is taken.

    Nothing for a small file, a folder or a workbook.
    """
    if not path.is_file():
        return
    require_within(path, path.stat().st_size, MAX_BYTES)
    with path.open("rb") as file:
        start = file.read(64)
    is_typed = False
    for block in typed_blocks(path, path, start, BLOCK_CELLS):  # small when packed, perhaps
        is_typed = True
        yield block
    if not (is_typed or start.startswith(_WORKBOOK_START)) and path.stat().st_size > BLOCK_BYTES:
        yield from delimited_blocks(path, known, BLOCK_BYTES)


def _files_in(folder: Path) -> list[Path]:
    found = [*folder.glob("*"), *folder.glob("phenotype/*"), *folder.glob("sub-*/*_sessions.tsv")]
    files = [
        file
        for file in sorted(found)
        if file.suffix.lower() in TABLE_ENDINGS and not file.name.startswith((".", "~$"))
    ]
    if not files:
        raise unreadable(folder, f"holds no table ({', '.join(TABLE_ENDINGS)}).")
    require_within(folder, sum(file.stat().st_size for file in files), MAX_BYTES)
    return files
