"""Search from a cue that has gaps or errors, or is shorter than the degree.

An error is a wrong, missing or extra symbol. Of e + 1 separate pieces of a cue with e errors, one
is intact. Each piece is tried in every cluster and precoding state. Where its links are all there,
it is extended both ways along full-score candidates, for as long as the edit distance to the rest
of the cue stays within e. The repaired cue then goes to the exact search.
"""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.compiling import kernel, step
from trajecta.memory.tournament.bits import as_int
from trajecta.memory.tournament.coding import next_state, previous_state
from trajecta.memory.tournament.locate import (
    Network,
    Scratch,
    complete_if_start,
    fitting_states,
    precode_from_every_state,
    walk_back,
)
from trajecta.memory.tournament.search import (
    MATCHES,
    STEPS,
    Bounds,
    SearchPath,
    advance,
    is_over,
    new_search_path,
)
from trajecta.memory.tournament.symbols import GAP

# Where the cue lies in its sequence.
ANYWHERE, AT_START, WHOLE = range(3)
TOO_FAR = 100  # more than any number of errors


class Extension(NamedTuple):
    """A piece of the cue, being extended in one direction. Rows are by the path's length."""

    search_path: SearchPath  # marked with precoding states
    distances: Array  # edit distances to the cue's parts that are within `errors` of as long
    allowed: Array  # the most errors that are still worth following


def new_extension(search_path: SearchPath, errors: int) -> Extension:
    positions = len(search_path.path)
    distances = np.empty((positions, 2 * errors + 1), np.int16)
    return Extension(search_path, distances, np.empty(positions, np.int64))


def new_extensions(links: Array, scratch: Scratch, errors: int) -> tuple[Extension, Extension]:
    """One thread's room to extend a piece forwards and backwards."""
    forwards = new_search_path(links, len(scratch.ahead.path), np.int64)
    return new_extension(forwards, errors), new_extension(scratch.behind, errors)


@step
def _begin(side: Extension, known: int, state: int, rest: int, allowed: int) -> None:
    """Start from `known` symbols, with `rest` symbols of the cue on this side."""
    row = side.distances[known]
    for column in range(len(row)):
        used = column - len(row) // 2
        row[column] = used if 0 <= used <= rest else TOO_FAR
    side.search_path.marks[known], side.allowed[known] = state, allowed


@step
def _errors(side: Extension, known: int, position: int, rest: int) -> int:
    """The edit distance between the extension and all of the cue on its side."""
    row = side.distances[position]
    column = rest - (position - known) + len(row) // 2
    return as_int(row[column]) if 0 <= column < len(row) else TOO_FAR


@step
def _extend(
    network: Network,
    bounds: Bounds,
    side: Extension,
    cue: Array,
    edge: int,
    direction: int,
    first_cluster: int,
    known: int,
    position: int,
    counts: Array,
) -> int:
    """Go to the next path, depth first, that is near enough to the cue from `edge` outwards.

    Returns the path's length, or -1 when there is none left.
    """
    links = network.links if direction > 0 else network.mirror
    clusters, _, alphabet, _ = links.shape
    search_path, distances, allowed = side
    path, _, states = search_path
    rest, width = len(cue) - edge if direction > 0 else edge + 1, distances.shape[1]
    end = bounds.longest if allowed[position] >= 0 else position
    while counts[STEPS] <= bounds.budget:
        counts[STEPS] += 1
        cluster = (first_cluster + position) % clusters
        position = advance(links, cluster, search_path, position, known, end)
        if position < known or path[position] >= alphabet:  # the first symbol is unconstrained
            break
        if direction > 0:
            symbol = (path[position] - states[position]) % alphabet
            state = next_state(network.table, alphabet, states[position], symbol)
        else:
            inverse = network.inverse_table
            state = previous_state(inverse, alphabet, states[position], path[position])
            symbol = (path[position] - state) % alphabet
        before, row, least = distances[position], distances[position + 1], TOO_FAR
        for column in range(width):
            used, distance = position + 1 - known + column - width // 2, TOO_FAR
            if 0 < used <= rest:
                given = cue[edge + direction * (used - 1)]
                distance = before[column] + (given != symbol and given != GAP)
            if 0 <= used <= rest and column + 1 < width:
                distance = min(distance, before[column + 1] + 1)
            if 0 <= used <= rest and column:
                distance = min(distance, row[column - 1] + 1)
            row[column], least = distance, min(least, distance)
        states[position + 1], allowed[position + 1] = state, allowed[position]
        end = position = position + 1
        if least <= allowed[position]:
            return position
    return -1


@step
def _repair(
    network: Network,
    bounds: Bounds,
    scratch: Scratch,
    sides: tuple[Extension, Extension],
    cue: Array,
    piece: tuple[int, int],
    cluster: int,
    state: int,
    errors: int,
    place: int,
    found: Array,
    counts: Array,
) -> None:
    """Search from every repair of the cue in which `piece` starts in this cluster and state."""
    (start, size), (right, left), alphabet = piece, sides, network.links.shape[2]
    after, rest = state, len(cue) - start - size
    for position in range(size):
        right.search_path.path[position] = (cue[start + position] + after) % alphabet
        after = next_state(network.table, alphabet, after, cue[start + position])
    _begin(right, size, after, rest, errors)
    known = size
    while known >= 0 and not is_over(bounds, found, counts):
        spent = _errors(right, size, known, rest)
        if spent <= right.allowed[known]:
            if place != WHOLE:  # a longer repair adds nothing, unless it has fewer errors
                right.allowed[known] = spent - 1
            counts[STEPS] += known
            for position in range(known):
                left.search_path.path[position] = right.search_path.path[known - 1 - position]
            _begin(left, known, state, start, 0 if place == WHOLE else errors - spent)
            length = known
            while length >= 0 and not is_over(bounds, found, counts):
                more, first = _errors(left, known, length, start), cluster + known - length
                if more <= left.allowed[length] and place == ANYWHERE:
                    left.allowed[length] = more - 1
                    walk_back(network, bounds, scratch, first, length, found, counts)
                elif more <= left.allowed[length]:
                    longest = length if place == WHOLE else bounds.longest
                    shortest = max(bounds.shortest, length)
                    ends = Bounds(shortest, longest, bounds.checks, bounds.budget)
                    complete_if_start(network, ends, scratch, first, length, found, counts)
                mirrored, back = 1 - cluster - known, as_int(-1)
                length = _extend(
                    network, bounds, left, cue, start - 1, back, mirrored, known, length, counts
                )
        known = _extend(
            network, bounds, right, cue, start + size, as_int(1), cluster, size, known, counts
        )


@step
def _piece_start(cue: Array, size: int, number: int) -> int:
    """Where that one of the cue's separate gapless pieces starts, or -1 if it has too few."""
    run = 0
    for position in range(len(cue)):
        run = run + 1 if cue[position] != GAP else 0
        if run == size:
            if number == 0:
                return position + 1 - size
            run, number = 0, number - 1
    return -1


@kernel
def search_damaged(
    network: Network,
    bounds: Bounds,
    scratch: Scratch,
    sides: tuple[Extension, Extension],
    cue: Array,
    fewest_errors: int,
    place: int,
    found: Array,
    counts: Array,
) -> int:
    """Fill `found` with the sequences nearest to the cue, and return their number of errors.

    The cue has more known symbols than `sides` has room for errors. One that is shorter than the
    degree is first tried as a whole sequence.
    """
    clusters, degree, alphabet, _ = network.links.shape
    zero, precoded, states = as_int(0), scratch.precoded, scratch.states
    for errors in range(fewest_errors, sides[0].distances.shape[1] // 2 + 1):
        if len(cue) < degree:
            whole = as_int(WHOLE)
            _repair(
                network, bounds, scratch, sides, cue, (zero, zero), zero, zero, errors, whole,
                found, counts,
            )  # fmt: skip
            if counts[MATCHES] or is_over(bounds, found, counts):
                return errors
        size = min(degree, bounds.longest)
        while _piece_start(cue, size, errors) < 0:
            size -= 1
        for number in range(errors + 1):
            start = _piece_start(cue, size, number)
            precode_from_every_state(network.table, alphabet, cue[start : start + size], scratch)
            for cluster in range(clusters):
                if place == AT_START and (cluster - start + errors) % clusters > 2 * errors:
                    continue
                for index in range(fitting_states(network.links, cluster, precoded[:size], states)):
                    state = as_int(states[index])
                    _repair(
                        network, bounds, scratch, sides, cue, (start, size), cluster, state,
                        errors, place, found, counts,
                    )  # fmt: skip
                    if is_over(bounds, found, counts):
                        return errors
        if counts[MATCHES]:
            return errors
    return 0
