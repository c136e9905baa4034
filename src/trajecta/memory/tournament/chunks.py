"""Compiled work on a batch of cues or sequences, on every core."""

from collections.abc import Callable
from itertools import pairwise

from trajecta.threads import map_threads, thread_count

CHUNKS_PER_THREAD = 4  # some cues take far longer than others


def over_chunks(work: Callable[[slice], object], count: int, smallest: int) -> None:
    """Call `work` on slices that cover `range(count)`, of at least `smallest` items if several."""
    if count < 2 * smallest:
        work(slice(0, count))
        return
    chunks = min(count // smallest, thread_count() * CHUNKS_PER_THREAD)
    edges = [count * chunk // chunks for chunk in range(chunks + 1)]
    list(map_threads(work, [slice(*pair) for pair in pairwise(edges)]))
