"""Depth-first search over full-score candidates.

A stored sequence has a full score at every step, so the search cannot miss it. Its check symbols
tell it from the false paths, and tell where it ends.
"""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.tournament.bits import (
    full_scorers,
    is_linked,
    kernel,
    size,
    step,
    take_lowest,
)
from trajecta.memory.tournament.coding import EMPTY_HASH, absorb, check_symbol

# The columns of a cue's tally: sequences found, steps taken, ends tested, and the chance that
# random check symbols would pass at the last end that was accepted.
MATCHES, STEPS, ENDS, CHANCE = range(4)


class Bounds(NamedTuple):
    shortest: int
    longest: int
    checks: int
    budget: int


class Trail(NamedTuple):
    """One thread's path, with each position's untried neurons and its hash or state."""

    path: Array
    untried: Array
    marks: Array


def new_trail(links: Array, positions: int, marks: type) -> Trail:
    untried = np.empty((positions, links.shape[3]), np.uint64)
    return Trail(np.empty(positions, np.int16), untried, np.empty(positions, marks))


@step
def is_over(bounds: Bounds, found: Array, tally: Array) -> bool:
    return tally[STEPS] > bounds.budget or tally[MATCHES] == len(found)  # type: ignore[no-any-return]


@step
def fits(links: Array, cluster: int, path: Array, length: int) -> bool:
    """Whether a path that starts in `cluster` has all the links among its own symbols."""
    for position in range(1, length):
        cluster = cluster + 1 if cluster + 1 < len(links) else 0
        if not is_linked(links, cluster, path, position):
            return False
    return True


@step
def _test_end(
    links: Array, bounds: Bounds, trail: Trail, end: int, found: Array, tally: Array
) -> None:
    """Add the path to `found` if its check symbols follow it in the network."""
    clusters, _, alphabet, _ = links.shape
    path, untried, hashes = trail
    tally[ENDS] += 1
    for position in range(end, end + bounds.checks):
        path[position] = check_symbol(hashes[end], position - end, alphabet)
        if not is_linked(links, position % clusters, path, position):
            return
    matches = int(tally[MATCHES])
    for earlier in range(matches):  # a cue can occur twice in one sequence
        same = 0
        while same < end and found[earlier, same] == path[same]:
            same += 1
        if same == end and (end == bounds.longest or found[earlier, end] < 0):
            return
    for position in range(end):
        found[matches, position] = path[position]
    tally[MATCHES] += 1
    tally[CHANCE] = 1.0
    for position in range(end, end + bounds.checks):
        full_scorers(links, position % clusters, path, position, untried[end])
        tally[CHANCE] *= size(untried[end]) / alphabet


@step
def complete(
    links: Array, bounds: Bounds, trail: Trail, known: int, found: Array, tally: Array
) -> None:
    """Find the stored sequences that start with the trail's first `known` symbols."""
    path, untried, hashes = trail
    hashes[0] = EMPTY_HASH
    for position in range(known):
        hashes[position + 1] = absorb(hashes[position], path[position])
    tally[STEPS] += known
    position = known
    while True:
        tally[STEPS] += 1
        if position >= bounds.shortest:
            _test_end(links, bounds, trail, position, found, tally)
        if is_over(bounds, found, tally):
            return
        node = -1
        if position < bounds.longest:
            full_scorers(links, position % len(links), path, position, untried[position])
            node = take_lowest(untried[position])
        while node < 0:
            position -= 1
            if position < known:
                return
            node = take_lowest(untried[position])
        path[position] = node
        hashes[position + 1] = absorb(hashes[position], path[position])
        position += 1


@kernel
def search_from_start(
    links: Array,
    bounds: Bounds,
    trail: Trail,
    cues: Array,
    offsets: Array,
    found: Array,
    tallies: Array,
) -> None:
    """Fill `found`, (cues, most matches, longest) of -1, from precoded cues laid end to end."""
    for row in range(len(found)):
        known = offsets[row + 1] - offsets[row]
        if known <= bounds.longest:
            for position in range(known):
                trail.path[position] = cues[offsets[row] + position]
            if fits(links, np.int64(0), trail.path, known):
                complete(links, bounds, trail, known, found[row], tallies[row])
