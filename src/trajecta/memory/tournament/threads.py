"""Compiled work on every core.

Numba's own thread pool can be unsafe to enter from several threads or after a fork, and the
service does both. Kernels release the GIL instead, and ordinary threads share them out.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from numba.core import config

CHUNKS_PER_THREAD = 4  # some cues take far longer than others


def over_chunks(work: Callable[[slice], object], count: int, smallest: int) -> None:
    """Call `work` on slices that cover `range(count)`, of at least `smallest` items if several."""
    threads = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    chunks = min(count // smallest, threads * CHUNKS_PER_THREAD)
    if threads == 1 or chunks < 2:
        work(slice(0, count))
        return
    edges = [count * chunk // chunks for chunk in range(chunks + 1)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, [slice(*pair) for pair in pairwise(edges)]))
