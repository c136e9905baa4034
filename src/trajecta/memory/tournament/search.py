"""Depth-first search over full-score candidates.

A stored sequence has a full score at every step, so the search cannot miss it. Its check symbols
tell it from the false paths, and tell where it ends.
"""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.compiling import kernel, step
from trajecta.memory.tournament.bits import as_int, full_scorers, is_linked, size, take_lowest
from trajecta.memory.tournament.coding import (
    EMPTY_HASH,
    MAX_VARIED_LENGTH,
    absorb,
    check_symbol,
    first_state,
    first_states,
    next_state,
    undo_precoding,
)

# The columns of a cue's counts: sequences found, steps taken, ends tested, and the chance that
# random check symbols would pass at the last end that was accepted.
MATCHES, STEPS, ENDS, CHANCE = range(4)


class Bounds(NamedTuple):
    shortest: int
    longest: int
    checks: int
    budget: int


class SearchPath(NamedTuple):
    """One thread's path, with each position's untried neurons and its hash or state."""

    path: Array
    untried: Array
    marks: Array


def new_search_path(links: Array, positions: int, marks: type) -> SearchPath:
    untried = np.empty((positions, links.shape[3]), np.uint64)
    return SearchPath(np.empty(positions, np.int16), untried, np.empty(positions, marks))


@step
def is_over(bounds: Bounds, found: Array, counts: Array) -> bool:
    """Whether a cue's search has used up its steps or its room for matches."""
    return bool(counts[STEPS] > bounds.budget or counts[MATCHES] == len(found))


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
def advance(
    links: Array, cluster: int, search_path: SearchPath, position: int, known: int, end: int
) -> int:
    """Put the next untried neuron on the path, backing up if `position` has none or is the `end`.

    Returns where it went, which is before `known` once everything has been tried.
    """
    path, untried, _ = search_path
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
def has_check_symbols(links: Array, bounds: Bounds, search_path: SearchPath, end: int) -> bool:
    """Write the check symbols of the path up to `end` after it, and say whether they are linked."""
    clusters, _, alphabet, _ = links.shape
    path, _, hashes = search_path
    for position in range(end, end + bounds.checks):
        path[position] = check_symbol(hashes[end], position - end, alphabet)
        if not is_linked(links, position % clusters, path, position):
            return False
    return True


@step
def _test_end(
    links: Array,
    table: Array,
    bounds: Bounds,
    search_path: SearchPath,
    state: int,
    end: int,
    found: Array,
    counts: Array,
) -> None:
    """Add the path to `found` if its check symbols follow it in the network."""
    clusters, degree, alphabet, _ = links.shape
    path, untried, _ = search_path
    counts[ENDS] += 1
    if not has_check_symbols(links, bounds, search_path, end):
        return
    matches = int(counts[MATCHES])
    match = found[matches]
    undo_precoding(table, alphabet, state, path[:end], match)
    # The checks cover the stored symbols, which a wrong state would decode as another sequence.
    is_new = bounds.checks == 0 or first_state(table, degree, match[:end]) == state
    for earlier in found[:matches]:  # a cue can occur twice in one sequence
        same = 0
        while same < end and earlier[same] == match[same]:
            same += 1
        if same == end and (end == len(match) or earlier[end] < 0):
            is_new = False
    if not is_new:
        for position in range(end):
            match[position] = -1
        return
    counts[MATCHES] += 1
    counts[CHANCE] = 1.0
    for position in range(end, end + bounds.checks):
        full_scorers(links, position % clusters, path, position, untried[end])
        counts[CHANCE] *= size(untried[end]) / alphabet


@step
def complete(
    links: Array,
    table: Array,
    bounds: Bounds,
    search_path: SearchPath,
    state: int,
    known: int,
    found: Array,
    counts: Array,
) -> None:
    """Find the stored sequences that start, from `state`, with the path's `known` symbols."""
    longest = min(bounds.longest, MAX_VARIED_LENGTH) if state else bounds.longest
    path, _, hashes = search_path
    hashes[0] = EMPTY_HASH
    for position in range(known):
        hashes[position + 1] = absorb(hashes[position], path[position])
    counts[STEPS] += known
    position = known
    while True:
        counts[STEPS] += 1
        if position >= bounds.shortest:
            _test_end(links, table, bounds, search_path, state, position, found, counts)
        if is_over(bounds, found, counts):
            return
        position = advance(links, position % len(links), search_path, position, known, longest)
        if position < known:
            return
        hashes[position + 1] = absorb(hashes[position], path[position])
        position += 1


@kernel
def search_from_start(
    links: Array,
    table: Array,
    bounds: Bounds,
    search_path: SearchPath,
    cues: Array,
    offsets: Array,
    found: Array,
    counters: Array,
) -> None:
    """Fill `found`, (cues, most matches, longest) of -1, from cues laid end to end."""
    for row in range(len(found)):
        cue = cues[offsets[row] : offsets[row + 1]]
        for state in range(first_states(table, len(cue))):
            if len(cue) > bounds.longest or is_over(bounds, found[row], counters[row]):
                break
            if fits(links, table, as_int(0), state, cue, search_path.path):
                complete(
                    links, table, bounds, search_path, state, len(cue), found[row], counters[row]
                )
