"""Search from a cue whose position is unknown: place it, walk back to the start, then go on."""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.tournament.bits import as_int, bit, kernel, step
from trajecta.memory.tournament.coding import first_states, next_state, previous_state
from trajecta.memory.tournament.search import (
    STEPS,
    Bounds,
    Trail,
    advance,
    complete,
    fits,
    is_over,
    new_trail,
)


class Network(NamedTuple):
    links: Array
    mirror: Array
    table: Array
    inverse_table: Array


class Scratch(NamedTuple):
    ahead: Trail
    behind: Trail  # reversed, and marked with precoding states
    spellings: Array  # [position, state]: the cue's first r symbols, precoded from each state
    states: Array


def new_scratch(links: Array, states: int, positions: int) -> Scratch:
    return Scratch(
        new_trail(links, positions, np.uint64),
        new_trail(links, positions, np.int64),
        np.empty((links.shape[1], states), np.int16),
        np.empty(states, np.int32),
    )


@step
def _fitting_states(links: Array, cluster: int, spellings: Array, states: Array) -> int:
    """List in `states` those whose spelling has all its links from `cluster` on; count them."""
    count = len(states)
    for state in range(count):
        states[state] = state
    for position in range(1, len(spellings)):
        for back in range(position):
            # One link at a time for all states: the block stays in cache, and nothing branches.
            block = links[(cluster + position) % len(links), back]
            sources, targets = spellings[position - 1 - back], spellings[position]
            kept = 0
            for index in range(count):
                state = states[index]
                node = as_int(targets[state])
                states[kept] = state
                kept += block[sources[state], node >> 6] & bit(node) != 0
            count = kept
    return count


@step
def _walk_back(
    network: Network,
    bounds: Bounds,
    scratch: Scratch,
    cluster: int,
    known: int,
    found: Array,
    tally: Array,
) -> None:
    """Extend the cue, which starts in `cluster`, backwards, and complete it from each start."""
    links, mirror, table, inverse_table = network
    clusters, _, alphabet, _ = links.shape
    path, _, states = scratch.behind
    position = known
    while not is_over(bounds, found, tally):
        tally[STEPS] += 1
        first = (cluster + known - position) % clusters
        state = states[position]
        if first == 0 and state < first_states(table, position):  # as every sequence starts
            for index in range(position):
                scratch.ahead.path[index] = path[position - 1 - index]
            complete(links, table, bounds, scratch.ahead, state, position, found, tally)
        target = (1 - first) % clusters  # the cluster before `first`, as the mirror numbers it
        position = advance(mirror, target, scratch.behind, position, known, bounds.longest)
        if position < known:
            return
        states[position + 1] = previous_state(
            inverse_table, alphabet, states[position], path[position]
        )
        position += 1


@kernel
def search_anywhere(
    network: Network, bounds: Bounds, scratch: Scratch, cue: Array, found: Array, tally: Array
) -> None:
    """Try a plain cue in every cluster and precoding state, and search wherever it fits."""
    links, table = network.links, network.table
    clusters, degree, alphabet, _ = links.shape
    ahead, behind, spellings, states = scratch
    for state in range(len(states)):
        states[state] = state
    for position in range(degree):
        for index in range(len(states)):
            spellings[position, index] = (cue[position] + states[index]) % alphabet
            states[index] = next_state(table, alphabet, as_int(states[index]), cue[position])

    known = len(cue)
    for cluster in range(clusters):
        for index in range(_fitting_states(links, cluster, spellings, states)):
            state = as_int(states[index])
            tally[STEPS] += known
            if fits(links, table, cluster, state, cue, ahead.path):
                for position in range(known):
                    behind.path[position] = ahead.path[known - 1 - position]
                behind.marks[known] = state
                _walk_back(network, bounds, scratch, cluster, known, found, tally)
            if is_over(bounds, found, tally):
                return
