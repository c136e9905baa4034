"""Explore retrieval: break a tie by the candidates' links to the clusters ahead (Algorithm 4)."""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.compiling import step
from trajecta.memory.tournament.bits import SCORE_BITS, bit, keep_best, size, take_lowest
from trajecta.memory.tournament.links import pack

FORWARD, CLIQUE = range(2)


class Sets(NamedTuple):
    """One thread's sets of neurons."""

    everyone: Array
    scores: Array
    ahead: Array  # [j]: the candidates j places ahead
    open_to: Array  # [i, j]: those j places ahead that are linked to the i nodes chosen so far
    survivors: Array


def new_sets(links: Array) -> Sets:
    _, degree, alphabet, words = links.shape
    shapes = (SCORE_BITS, words), (degree, words), (degree + 1, degree, words), (words,)
    return Sets(pack(np.ones(alphabet, bool)), *(np.empty(shape, np.uint64) for shape in shapes))


@step
def copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@step
def _narrow(
    links: Array, cluster: int, distance: int, open_to: Array, level: int, node: int
) -> bool:
    """Choose `node` at `level`. Returns whether every later level keeps a neuron linked to it."""
    for later in range(level + 1, distance + 1):
        row = links[(cluster + later) % len(links), later - level - 1, node]
        for index in range(len(row)):
            open_to[level + 1, later, index] = open_to[level, later, index] & row[index]
        if not size(open_to[level + 1, later]):
            return False
    return True


@step
def explore(
    links: Array,
    cluster: int,
    path: Array,
    position: int,
    lookahead: int,
    techniques: tuple[bool, bool],
    nodes: Array,
    sets: Sets,
    resolved: Array,
    steps_left: int,
) -> int:
    """Narrow the tied `nodes`, and return the steps left.

    `resolved[technique, distance - 1]` counts the ties that came down to one neuron.
    """
    clusters, degree, _, _ = links.shape
    everyone, scores, ahead, open_to, survivors = sets
    for distance in range(1, min(lookahead, len(path) - 1 - position) + 1):
        copy(everyone, ahead[distance])
        target, reach = (cluster + distance) % clusters, (distance, degree)
        keep_best(links, target, path, position + distance, reach, ahead[distance], scores)
        for technique in range(2):
            if not techniques[technique]:
                continue
            for later in range(1, distance + 1):
                copy(ahead[later], open_to[0, later])
            copy(nodes, open_to[0, 0])
            copy(nodes, survivors)
            # The Forward technique asks for a link into each set, which is the first level of
            # the Clique technique's search for a tournament through all of them.
            deepest = 0 if technique == FORWARD else distance - 1
            level = candidate = 0
            while level >= 0:
                node = take_lowest(open_to[level, level])
                if node < 0:
                    level -= 1
                    if level == 0:
                        survivors[candidate >> 6] ^= bit(candidate)
                    continue
                steps_left -= 1
                if steps_left < 0:
                    return steps_left
                if level == 0:
                    candidate = node
                if _narrow(links, cluster, distance, open_to, level, node):
                    level = 0 if level == deepest else level + 1
                elif level == 0:
                    survivors[candidate >> 6] ^= bit(candidate)
            left = size(survivors)
            if left:
                copy(survivors, nodes)
            if left == 1:
                resolved[technique, distance - 1] += 1
            if left <= 1:
                return steps_left
    return steps_left
