"""Sets of a cluster's neurons as bits, and the scores that links give them.

`links[cluster, d - 1, symbol]` is the set of neurons in `cluster` that are linked to `symbol`,
d positions earlier. A set is a row of 64-bit words. A `path` holds one symbol a position.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from trajecta.arrays import Array
from trajecta.memory.compiling import step

# Numba's int() keeps a narrow or unsigned type as it is.
as_int = cast(Callable[[Any], int], np.int64)
ONE = np.uint64(1)
NONE = np.uint64(0)
SCORE_BITS = 5


@step
def bit(node: int) -> np.uint64:
    return ONE << np.uint64(node & 63)


@step
def size(nodes: Array) -> int:
    total = 0
    for word in nodes:
        while word:
            word &= word - ONE
            total += 1
    return total


@step
def take_lowest(nodes: Array) -> int:
    """Remove the lowest neuron and return it, or -1 if there is none."""
    for index in range(len(nodes)):
        word = nodes[index]
        if word:
            nodes[index] = word & (word - ONE)
            return index * 64 + as_int(trailing_zeros(word))  # type: ignore[call-arg]
    return -1


@step
def is_linked(links: Array, cluster: int, path: Array, position: int) -> bool:
    """Whether the symbol at `position`, in `cluster`, has every link from those before it."""
    node = as_int(path[position])
    for back in range(min(links.shape[1], position)):
        if not links[cluster, back, path[position - 1 - back], node >> 6] & bit(node):
            return False
    return True


@step
def full_scorers(links: Array, cluster: int, path: Array, position: int, nodes: Array) -> None:
    """Set `nodes` to the neurons linked to all of the r symbols, or fewer, before `position`."""
    for index in range(len(nodes)):
        word = ~NONE
        for back in range(min(links.shape[1], position)):
            word &= links[cluster, back, path[position - 1 - back], index]
        nodes[index] = word


@step
def keep_best(
    links: Array,
    cluster: int,
    path: Array,
    position: int,
    reach: tuple[int, int],
    nodes: Array,
    scores: Array,
) -> bool:
    """Narrow `nodes` to those with the most links from `reach[0] + 1` to `reach[1]` places back.

    Returns whether they have all of those links. `scores` is (SCORE_BITS, words) of scratch.
    """
    common = NONE
    for index in range(len(nodes)):
        word = nodes[index]
        for back in range(reach[0], reach[1]):
            word &= links[cluster, back, path[position - 1 - back], index]
        scores[0, index] = word
        common |= word
    if common:
        for index in range(len(nodes)):
            nodes[index] = scores[0, index]
        return True

    # Each row of `scores` holds one binary digit of every neuron's score, so 64 add up at once.
    for index in range(len(nodes)):
        ones = twos = fours = eights = sixteens = NONE
        for back in range(reach[0], reach[1]):
            carry = links[cluster, back, path[position - 1 - back], index]
            ones, carry = ones ^ carry, ones & carry
            twos, carry = twos ^ carry, twos & carry
            fours, carry = fours ^ carry, fours & carry
            eights, sixteens = eights ^ carry, sixteens | eights & carry
        scores[0, index], scores[1, index], scores[2, index] = sixteens, eights, fours
        scores[3, index], scores[4, index] = twos, ones
    for digit in range(SCORE_BITS):
        common = NONE
        for index in range(len(nodes)):
            common |= nodes[index] & scores[digit, index]
        if common:
            for index in range(len(nodes)):
                nodes[index] &= scores[digit, index]
    return False
