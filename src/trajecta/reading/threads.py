"""Work on a table's columns, shared among the cores that Arrow uses."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Result = TypeVar("Result")
FEWEST_ROWS = 50_000  # a shorter column is done before a thread has started


def by_column(work: Callable[[str], Result], names: Iterable[str], rows: int) -> dict[str, Result]:
    names = list(names)
    if rows < FEWEST_ROWS:
        return {name: work(name) for name in names}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(names, pool.map(work, names), strict=True))
