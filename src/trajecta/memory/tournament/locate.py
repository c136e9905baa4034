"""Search from a cue whose position is unknown: place it, walk back to the start, then go on."""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.compiling import kernel, step
from trajecta.memory.tournament.bits import as_int, bit
from trajecta.memory.tournament.coding import first_states, next_state, previous_state
from trajecta.memory.tournament.search import (
    STEPS,
    Bounds,
    SearchPath,
    advance,
    complete,
    fits,
    is_over,
    new_search_path,
)


class Network(NamedTuple):
    links: Array
    mirror: Array
    table: Array
    inverse_table: Array


class Scratch(NamedTuple):
    ahead: SearchPath
    behind: SearchPath  # reversed, and marked with precoding states
    precoded: Array  # [position, state]: the cue's first r symbols, precoded from each state
    states: Array


def new_scratch(links: Array, states: int, positions: int) -> Scratch:
    return Scratch(
        new_search_path(links, positions, np.uint64),
        new_search_path(links, positions, np.int64),
        np.empty((links.shape[1], states), np.int16),
        np.empty(states, np.int32),
    )


@step
def precode_from_every_state(table: Array, alphabet: int, symbols: Array, scratch: Scratch) -> None:
    """Fill the first rows of `scratch.precoded`, one for each of `symbols`."""
    precoded, states = scratch.precoded, scratch.states
    for state in range(len(states)):
        states[state] = state
    for position in range(len(symbols)):
        for index in range(len(states)):
            precoded[position, index] = (symbols[position] + states[index]) % alphabet
            states[index] = next_state(table, alphabet, as_int(states[index]), symbols[position])


@step
def fitting_states(links: Array, cluster: int, precoded: Array, states: Array) -> int:
    """List in `states` those whose precoded symbols are linked from `cluster` on; count them."""
    count = len(states)
    for state in range(count):
        states[state] = state
    for position in range(1, len(precoded)):
        for back in range(position):
            # One link at a time for all states: the block stays in cache, and nothing branches.
            block = links[(cluster + position) % len(links), back]
            sources, targets = precoded[position - 1 - back], precoded[position]
            kept = 0
            for index in range(count):
                state = states[index]
                node = as_int(targets[state])
                states[kept] = state
                kept += block[sources[state], node >> 6] & bit(node) != 0
            count = kept
    return count


@step
def complete_if_start(
    network: Network,
    bounds: Bounds,
    scratch: Scratch,
    cluster: int,
    known: int,
    found: Array,
    counts: Array,
) -> None:
    """Complete the reversed path, if it begins in a cluster and state that start sequences."""
    links, table = network.links, network.table
    path, _, states = scratch.behind
    if cluster % len(links) == 0 and states[known] < first_states(table, known):
        for index in range(known):
            scratch.ahead.path[index] = path[known - 1 - index]
        complete(links, table, bounds, scratch.ahead, states[known], known, found, counts)


@step
def walk_back(
    network: Network,
    bounds: Bounds,
    scratch: Scratch,
    cluster: int,
    known: int,
    found: Array,
    counts: Array,
) -> None:
    """Extend the cue, which starts in `cluster`, backwards, and complete it from each start."""
    links, mirror, _, inverse_table = network
    clusters, _, alphabet, _ = links.shape
    path, _, states = scratch.behind
    position = known
    while not is_over(bounds, found, counts):
        counts[STEPS] += 1
        first = (cluster + known - position) % clusters
        if first == 0:
            complete_if_start(network, bounds, scratch, first, position, found, counts)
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
    network: Network, bounds: Bounds, scratch: Scratch, cue: Array, found: Array, counts: Array
) -> None:
    """Try a plain cue in every cluster and precoding state, and search wherever it fits."""
    links, table = network.links, network.table
    clusters, degree, alphabet, _ = links.shape
    ahead, behind, precoded, states = scratch
    precode_from_every_state(table, alphabet, cue[:degree], scratch)
    known = len(cue)
    for cluster in range(clusters):
        for index in range(fitting_states(links, cluster, precoded, states)):
            state = as_int(states[index])
            counts[STEPS] += known
            if fits(links, table, cluster, state, cue, ahead.path):
                for position in range(known):
                    behind.path[position] = ahead.path[known - 1 - position]
                behind.marks[known] = state
                walk_back(network, bounds, scratch, cluster, known, found, counts)
            if is_over(bounds, found, counts):
                return
