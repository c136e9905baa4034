"""Winner, Cache, Explore, Forward and Backward retrieval (Algorithms 2 to 4, 6 and 7).

They are one walk along the sequence, and differ in how they treat ties and missing links.
"""

from typing import NamedTuple

from trajecta.arrays import Array
from trajecta.memory.compiling import kernel, step
from trajecta.memory.tournament.bits import bit, keep_best, size, take_lowest
from trajecta.memory.tournament.explore import Sets, copy, explore


class Rules(NamedTuple):
    first_cluster: int
    known: int
    scoring: tuple[int, int]  # the distances whose links choose the candidates
    tie_breaking: tuple[int, int]  # those whose links then narrow them
    cache: bool
    lookahead: int
    techniques: tuple[bool, bool]
    budget: int


@step
def _take_at_random(nodes: Array, draw: float, spare: Array) -> int:
    copy(nodes, spare)
    node = 0
    for _ in range(int(draw * size(nodes)) + 1):
        node = take_lowest(spare)
    nodes[node >> 6] ^= bit(node)
    return node


@kernel
def walk(
    links: Array,
    rules: Rules,
    sets: Sets,
    caches: Array,
    draws: Array,
    paths: Array,
    guessed: Array,
    resolved: Array,
    steps_left: Array,
) -> None:
    """Complete each row of `paths` from its first `rules.known` symbols.

    `draws` holds a number in [0, 1) for each position's tie, and `guessed` marks where one was
    used. `caches` is (length, words) of scratch: the candidates that each position passed over.
    """
    clusters, degree, _, _ = links.shape
    for row in range(len(paths)):
        path = paths[row]
        position = reached = rules.known
        steps = rules.budget
        while position < len(path):
            steps -= 1
            cluster, nodes = (rules.first_cluster + position) % clusters, caches[position]
            copy(sets.everyone, nodes)
            full = keep_best(links, cluster, path, position, rules.scoring, nodes, sets.scores)
            tied = size(nodes) > 1
            if tied:
                keep_best(links, cluster, path, position, rules.tie_breaking, nodes, sets.scores)
                if rules.lookahead:
                    steps = explore(
                        links,
                        cluster,
                        path,
                        position,
                        rules.lookahead,
                        rules.techniques,
                        nodes,
                        sets,
                        resolved[row],
                        steps,
                    )
                tied = size(nodes) > 1
            if rules.cache and not full and steps >= 0:
                for earlier in range(max(rules.known, reached - degree), position):
                    if size(caches[earlier]):
                        position, tied = earlier, True
                        break
            guessed[row, position] = tied
            path[position] = _take_at_random(caches[position], draws[row, position], sets.survivors)
            position += 1
            reached = max(reached, position)
        steps_left[row] = steps
