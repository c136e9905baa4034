"""Tables whose columns have types: DataFrames, Parquet, and SPSS, Stata and SAS files."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trajecta.arrays import Ints
from trajecta.reading.files import (
    CELL_BYTES,
    MAX_CELLS,
    MAX_COLUMNS,
    Cells,
    Table,
    require_unpacked,
    require_within,
    unreadable,
)
from trajecta.reading.findings import Findings

PARQUET_START = b"PAR1"
_STARTS = {  # how each kind of file starts, by the name of pyreadstat's function for it
    "read_sav": re.compile(rb"\$FL[23]"),
    "read_dta": re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01"),
    "read_sas7bdat": re.compile(rb"\0{12}\xc2\xea\x81\x60"),
    "read_xport": re.compile(rb"HEADER RECORD\*{7}LIB"),
}
_CODE_IN_LABEL = re.compile(r"^-?\d+ ?[.:=)] ?(?=[^\W\d])")  # as in Stata's "1. Male"
_MISSING_LABEL = re.compile(
    r"\W*(missing( data| value)?|refus\w+|unknown|n/?a|no answer|(do not|don.?t|doesn.?t) know"
    r"|not (applicable|available|done|assessed|administered|asked|known|recorded|tested"
    r"|collected|attempted)|no data|skipped|too (ill|impaired|frail)\b.*)\W*",
    re.IGNORECASE,
)

Fetch = Callable[[list[int]], list[Cells]]


def dataframe_table(path: Path, frame: pd.DataFrame) -> Table:
    """A named index counts as columns."""
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    return _table(path, frame.columns, 0, lambda at: [_from_pandas(frame.iloc[:, n]) for n in at])


def typed_blocks(
    path: Path, source: Path | bytes, start: bytes, cells: int, max_unpacked: int | None = None
) -> Iterator[Table]:
    """The file in blocks of about this many cells. Nothing if `start` is none of these kinds'."""
    if start.startswith(PARQUET_START):
        yield from _parquet_blocks(path, source, cells, max_unpacked)
    for function, pattern in _STARTS.items():
        if pattern.match(start):
            yield from _statistical_blocks(path, source, function, cells, max_unpacked)


def _parquet_blocks(
    path: Path, source: Path | bytes, cells: int, max_unpacked: int | None
) -> Iterator[Table]:
    from pyarrow import parquet

    damaged = partial(_refusing, path, "Parquet", pa.ArrowException, OSError)
    with damaged():
        opened = pa.BufferReader(source) if isinstance(source, bytes) else source
        file = parquet.ParquetFile(opened, buffer_size=2**20, pre_buffer=False)
    header = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    rows = file.metadata.num_rows
    size = _block_rows(path, header, rows, cells)
    if max_unpacked:
        with damaged():
            _require_small_parquet(path, opened, file, max_unpacked)
    batches: list[Iterator[Any]] = []

    def fetch(positions: list[int]) -> list[Cells]:
        names = [header[position] for position in positions]
        with damaged():
            if rows <= size:
                return list(map(_as_cells, file.read(names).columns))
            if not batches:
                batches.append(file.iter_batches(size, columns=names))
            return [_as_cells(pa.chunked_array([cells])) for cells in next(batches[0]).columns]

    for first in range(0, rows or 1, size):
        yield _table(path, header, first, fetch)


def _require_small_parquet(path: Path, opened: Any, file: Any, limit: int) -> None:
    """Text that repeats is stored once, so its full size is measured on the dictionaries."""
    from pyarrow import parquet

    about, schema = file.metadata, file.schema
    size = CELL_BYTES * about.num_rows * about.num_columns
    size += sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    size += about.num_rows * sum(max(column.length, 0) for column in schema)
    require_unpacked(path, size, limit)
    texts = [
        own.name for own in schema if own.physical_type == "BYTE_ARRAY" and own.path == own.name
    ]
    for column in parquet.ParquetFile(opened, read_dictionary=texts).read(texts).columns:
        for chunk in column.chunks if pa.types.is_dictionary(column.type) else ():
            size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
    require_unpacked(path, size, limit)


def _statistical_blocks(
    path: Path, source: Path | bytes, function: str, cells: int, max_unpacked: int | None
) -> Iterator[Table]:
    """pyreadstat reads the file's dates as dates, and its declared missing values as missing."""
    import pyreadstat

    errors = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, UnicodeError

    def read(**options: Any) -> Any:
        with _refusing(path, "SPSS, Stata or SAS", *errors):
            opened = io.BytesIO(source) if isinstance(source, bytes) else source
            return getattr(pyreadstat, function)(opened, **options)

    about = read(metadataonly=True)[1]
    header, rows = about.column_names, about.number_rows or 0
    labels = {
        name: {code: _CODE_IN_LABEL.sub("", label) for code, label in own.items()}
        for name, own in about.variable_value_labels.items()
    }
    widths = (max(width, CELL_BYTES) for width in about.variable_storage_width.values())
    require_unpacked(path, rows * sum(widths), max_unpacked)
    size = _block_rows(path, header, rows, cells)

    def fetch(first: int, positions: list[int]) -> list[Cells]:
        names = [header[position] for position in positions]
        frame = read(usecols=names, row_offset=first, row_limit=size if rows > size else 0)[0]
        for name in names:
            own = labels.get(name, {})
            codes = [code for code in own if _MISSING_LABEL.fullmatch(own[code])]
            frame[name] = frame[name].mask(frame[name].isin(codes))
            if about.readstat_variable_types[name] == "float" and frame[name].dtype.kind == "f":
                frame[name] = frame[name].astype(np.float32)
        return [_from_pandas(frame[name]) for name in names]

    for first in range(0, rows or 1, size):
        table = _table(path, header, first, partial(fetch, first))
        table.value_labels.update(
            {
                key: labels[name]
                for key, name in zip(table.keys, header, strict=True)
                if name in labels
            }
        )
        yield table


def _block_rows(path: Path, header: Sequence[str], rows: int, cells: int) -> int:
    require_within(path, rows * len(header), MAX_CELLS, "cells")
    return max(cells // max(len(header), 1), 1)


def _table(path: Path, header: Any, first_row: int, fetch: Fetch) -> Table:
    require_within(path, len(header), MAX_COLUMNS, "columns")
    if not len(header):
        raise unreadable(path, "has no columns.")

    def load(positions: Sequence[int], findings: Findings) -> tuple[list[Cells], Ints]:
        columns = fetch(list(positions))
        return columns, findings.places(path, np.arange(len(columns[0])) + first_row + 1)

    return Table(path, tuple(map(str, header)), load)


def _from_pandas(column: pd.Series) -> Cells:
    if column.dtype.kind == "m":  # as a number, a duration would be in microseconds
        column = column.astype("str")
    try:
        return _as_cells(pa.table([pa.array(column, from_pandas=True)], ["cells"]).column(0))
    except (pa.ArrowException, OverflowError):  # a mixture, such as numbers and "<200"
        return _from_pandas(column.astype(object).astype("str"))


def _as_cells(cells: Cells) -> Cells:
    """Numbers or text. A float32 goes through text, so that its 70.1 is not read as 70.0999985."""
    is_number = cells.type == pa.float64() or pa.types.is_integer(cells.type)
    return cells if is_number else cells.cast(pa.string())


@contextmanager
def _refusing(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors:
        raise unreadable(path, f"is a damaged {kind} file. Export it again.") from None
