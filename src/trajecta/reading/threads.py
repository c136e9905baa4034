"""Work on a table's columns, on every core."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from trajecta.threads import map_threads

Result = TypeVar("Result")
MIN_ROWS = 50_000  # a shorter column is done before a thread has started


def by_column(work: Callable[[str], Result], names: Iterable[str], rows: int) -> dict[str, Result]:
    names = list(names)
    results = map_threads(work, names, 1 if rows < MIN_ROWS else None)
    return dict(zip(names, results, strict=True))
