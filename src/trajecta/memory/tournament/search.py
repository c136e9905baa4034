"""Depth-first search over full-score candidates.

A stored sequence has a full score at every step, so the search cannot miss it. Its check symbols
tell it from the false paths, and tell where it ends.
"""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.tournament.bits import (
    as_int,
    full_scorers,
    is_linked,
    kernel,
    size,
    step,
    take_lowest,
)
from trajecta.memory.tournament.coding import (
    EMPTY_HASH,
    MAX_VARIED_LENGTH,
    absorb,
    check_symbol,
    first_states,
    next_state,
    undo_precoding,
)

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
    return bool(tally[STEPS] > bounds.budget or tally[MATCHES] == len(found))


@step
def fits(links: Array, table: Array, cluster: int, state: int, cue: Array, path: Array) -> bool:
    """Whether the cue, precoded into `path` from this cluster and state, has all its own links."""
    clusters, _, alphabet, _ = links.shape
    for position in range(len(cue)):
        path[position] = (cue[position] + state) % alphabet
        if not is_linked(links, (cluster + position) % clusters, path, position):
            return False
        state = next_state(table, alphabet, state, cue[position])
    return True


@step
def advance(links: Array, cluster: int, trail: Trail, position: int, known: int, end: int) -> int:
    """Put the next untried neuron on the path, backing up if `position` has none or is the `end`.

    Returns where it went, which is before `known` once everything has been tried.
    """
    path, untried, _ = trail
    if position < end:
        full_scorers(links, cluster, path, position, untried[position])
    else:
        position -= 1
    while position >= known:
        path[position] = take_lowest(untried[position])
        if path[position] >= 0:
            break
        position -= 1
    return position


@step
def _test_end(
    links: Array,
    table: Array,
    bounds: Bounds,
    trail: Trail,
    state: int,
    end: int,
    found: Array,
    tally: Array,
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
    match = found[matches]
    undo_precoding(table, alphabet, state, path[:end], match)
    for earlier in found[:matches]:  # a cue can occur twice in one sequence
        same = 0
        while same < end and earlier[same] == match[same]:
            same += 1
        if same == end and (end == len(match) or earlier[end] < 0):
            for position in range(end):
                match[position] = -1
            return
    tally[MATCHES] += 1
    tally[CHANCE] = 1.0
    for position in range(end, end + bounds.checks):
        full_scorers(links, position % clusters, path, position, untried[end])
        tally[CHANCE] *= size(untried[end]) / alphabet


@step
def complete(
    links: Array,
    table: Array,
    bounds: Bounds,
    trail: Trail,
    state: int,
    known: int,
    found: Array,
    tally: Array,
) -> None:
    """Find the stored sequences that start, from `state`, with the trail's `known` symbols."""
    longest = min(bounds.longest, MAX_VARIED_LENGTH) if state else bounds.longest
    path, _, hashes = trail
    hashes[0] = EMPTY_HASH
    for position in range(known):
        hashes[position + 1] = absorb(hashes[position], path[position])
    tally[STEPS] += known
    position = known
    while True:
        tally[STEPS] += 1
        if position >= bounds.shortest:
            _test_end(links, table, bounds, trail, state, position, found, tally)
        if is_over(bounds, found, tally):
            return
        position = advance(links, position % len(links), trail, position, known, longest)
        if position < known:
            return
        hashes[position + 1] = absorb(hashes[position], path[position])
        position += 1


@kernel
def search_from_start(
    links: Array,
    table: Array,
    bounds: Bounds,
    trail: Trail,
    cues: Array,
    offsets: Array,
    found: Array,
    tallies: Array,
) -> None:
    """Fill `found`, (cues, most matches, longest) of -1, from cues laid end to end."""
    for row in range(len(found)):
        cue = cues[offsets[row] : offsets[row + 1]]
        for state in range(first_states(table, len(cue))):
            if len(cue) > bounds.longest or is_over(bounds, found[row], tallies[row]):
                break
            if fits(links, table, as_int(0), state, cue, trail.path):
                complete(links, table, bounds, trail, state, len(cue), found[row], tallies[row])
