"""What kind of relation each ordered pair of categories is, given the trained ones."""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Floats
from trajecta.memory.equivalence.protocol import Protocol

KINDS = ("baseline", "reflexivity", "symmetry", "transitivity", "equivalence", "unrelated")
DERIVED = ("symmetry", "transitivity", "equivalence")


class Relation(NamedTuple):
    sample: int
    comparison: int
    kind: str
    nodal_distance: int | None  # categories between the two; None if the same or unconnected


def relations(protocol: Protocol) -> list[Relation]:
    """The kind and nodal distance of every ordered pair of categories, row by row."""
    trained = np.full((len(protocol.categories),) * 2, np.inf)
    trained[tuple(np.transpose(protocol.links))] = 1
    forward = _shortest_paths(trained)
    either_way = _shortest_paths(np.minimum(trained, trained.T))

    def relation(sample: int, comparison: int) -> Relation:
        if sample == comparison:
            return Relation(sample, comparison, "reflexivity", None)
        steps = either_way[sample, comparison]
        if np.isinf(steps):
            return Relation(sample, comparison, "unrelated", None)
        if steps == 1:
            kind = "baseline" if trained[sample, comparison] == 1 else "symmetry"
        else:
            kind = "transitivity" if np.isfinite(forward[sample, comparison]) else "equivalence"
        return Relation(sample, comparison, kind, int(steps) - 1)

    return [relation(*at) for at in np.ndindex(trained.shape)]


def _shortest_paths(steps: Floats) -> Floats:
    for via in range(len(steps)):
        steps = np.minimum(steps, steps[:, via, None] + steps[via])
    return steps
