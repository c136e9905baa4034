"""Tables written as CSV that a spreadsheet opens safely."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from trajecta.atomic import atomic_write

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
# Text that already looks guarded is guarded again, so that removing one apostrophe restores it.
FORMULA_START = r"'*[=+\-@\t\r]"


def write_csv(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a table, or its parts in order, without the index. A reader never sees half of it."""
    parts = [table] if isinstance(table, pd.DataFrame) else table
    with atomic_write(path) as staged, staged.open("wb") as file:
        for number, part in enumerate(parts):
            columns = [_cells(part[name]) for name in part.columns]
            names = _guarded(pa.array(map(str, part.columns), pa.string())).to_pylist()
            options = csv.WriteOptions(include_header=not number)
            csv.write_csv(pa.table(columns, names), file, options)


def _cells(column: pd.Series) -> pa.Array:
    cells = pa.array(column, from_pandas=True)
    if pd.api.types.is_numeric_dtype(column):
        return cells
    return _guarded(cells.cast(pa.string()))


def _guarded(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^({FORMULA_START})", r"'\1")
