"""Work that releases the GIL, shared among this machine's cores.

Numba's own pool can be unsafe to enter from several threads or after a fork, and the service does
both. Kernels release the GIL instead, as Arrow does, and ordinary threads share them out.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """NUMBA_NUM_THREADS if it is set, and otherwise the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or cores or 1)


def map_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int | None = None
) -> Iterator[Result]:
    """`work` applied to each item, in order. Leaving early drops what has not yet started."""
    threads = min(threads or thread_count(), len(items))
    if threads < 2:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def one_thread() -> AbstractContextManager[object]:
    """Hold BLAS and OpenMP to one thread while fitting.

    Sums are then rounded alike on every machine, and no thread stalls on a core that is in use.
    """
    limit: AbstractContextManager[object] = _thread_pools(len(sys.modules)).limit(limits=1)
    return limit


@lru_cache(maxsize=1)
def _thread_pools(imported_modules: int) -> Any:
    """Finding the libraries' pools is slow, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
