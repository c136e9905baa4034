"""Listing every stored sequence without a cue, which is what removing one takes.

Sequences share links, so one is removed by storing all the others afresh. The list comes from
following every full-score path from the first cluster. Until a path is `degree` symbols long few
links constrain it, so the paths multiply with the density, and a full network has too many.
"""

import numpy as np

from trajecta.arrays import Array
from trajecta.errors import UserError
from trajecta.memory.compiling import kernel
from trajecta.memory.tournament.coding import EMPTY_HASH, absorb
from trajecta.memory.tournament.search import (
    Bounds,
    SearchPath,
    advance,
    has_check_symbols,
    new_search_path,
)
from trajecta.threads import map_threads

MAX_LISTING_STEPS = 2_000_000_000
STEPS_PER_CALL = 10_000_000  # so that an interrupt is prompt


def cannot_remove(cause: str) -> UserError:
    return UserError(f"Nothing was removed: {cause}. Store the other sequences in a new memory.")


def list_stored(
    links: Array, densities: Array, shortest: int, longest: int, checks: int, stored: int
) -> list[Array]:
    """Every path that its check symbols follow, as it is stored: precoded, and with the checks."""
    too_full = cannot_remove("the memory is too full, or its sequences too long, to list them all")
    if _expected_paths(densities, links.shape[2], longest) > MAX_LISTING_STEPS:
        raise too_full
    bounds, steps = Bounds(shortest, longest, checks, STEPS_PER_CALL), np.zeros(links.shape[2])
    sequences: list[Array] = []

    def list_from(symbol: int) -> None:
        search_path, length = new_search_path(links, longest + checks + 1, np.uint64), 0
        search_path.path[0], search_path.marks[0] = symbol, EMPTY_HASH
        while length >= 0:
            length, taken, is_stored = _next_stored(links, bounds, search_path, length)
            steps[symbol] += taken
            if is_stored:
                sequences.append(search_path.path[: length + checks].copy())
            if steps.sum() > MAX_LISTING_STEPS:
                raise too_full
            if len(sequences) > stored:
                raise cannot_remove("more sequences pass their checks than were stored")

    list(map_threads(list_from, range(links.shape[2])))
    return sequences


def _expected_paths(densities: Array, alphabet: int, longest: int) -> float:
    """How many full-score paths start in the first cluster, if links are independent."""
    clusters, degree = densities.shape
    candidates = [
        alphabet * densities[position % clusters, :position].prod()
        for position in range(min(longest, 2 * degree))
    ]
    return float(np.cumprod(candidates).sum())


@kernel
def _next_stored(
    links: Array, bounds: Bounds, search_path: SearchPath, length: int
) -> tuple[int, int, bool]:
    """Go on from a path of `length`, which is 0 at first, until one passes its check.

    Returns its length (-1 after the last path), the steps taken and whether it passed.
    """
    path, _, hashes = search_path
    for steps in range(bounds.budget):
        if length:
            length = advance(links, length % len(links), search_path, length, 1, bounds.longest)
            if length < 1:
                return -1, steps, False
        hashes[length + 1] = absorb(hashes[length], path[length])
        length += 1
        if length >= bounds.shortest and has_check_symbols(links, bounds, search_path, length):
            return length, steps + 1, True
    return length, bounds.budget, False
