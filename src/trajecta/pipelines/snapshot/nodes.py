from typing import Any

from trajecta.errors import UserError
from trajecta.workspace.snapshots import snapshot_file


def take_snapshots(tables: dict[str, Any]) -> dict[str, bytes]:
    """Each table as a Parquet file, so that DVC can hash and keep exactly what was read."""
    return {snapshot_file(name): _as_parquet(name, table) for name, table in tables.items()}


def _as_parquet(name: str, table: Any) -> bytes:
    import pandas as pd
    import pyarrow as pa

    if hasattr(table, "collect"):  # a lazy frame
        table = table.toPandas() if hasattr(table, "toPandas") else table.collect()
    if not isinstance(table, pd.DataFrame):
        if not hasattr(table, "__arrow_c_stream__"):
            raise UserError(f"The data set {name} gives a {type(table).__name__}, not a table.")
        table = pa.table(table).to_pandas()
    table = table.reset_index([n for n in table.index.names if n is not None and n not in table])
    table = table.rename(columns=str)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise UserError(f"The data set {name} has two columns named {twice[0]}. Select one.")
    # A database column may mix numbers with text such as "<200", which the reader understands.
    mixed = [column for column, kind in table.dtypes.items() if pd.api.types.is_object_dtype(kind)]
    content: bytes = table.astype(dict.fromkeys(mixed, "str")).to_parquet(index=False)
    return content
