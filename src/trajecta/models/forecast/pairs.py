"""Pairs of a visit and a later visit of the same person."""

import numpy as np
from numpy.random import Generator

from trajecta.arrays import Ints
from trajecta.cohort.histories import Histories

MAX_LATER_VISITS = 12  # for each visit; all pairs would grow with the square of a history


def visit_pairs(histories: Histories, most: int, rng: Generator) -> tuple[Ints, Ints]:
    """The earlier and the later row of up to `most` pairs, in order of the earlier.

    Where a visit has over MAX_LATER_VISITS after it, they are sampled evenly.
    """
    rows = np.arange(len(histories.age))
    after = histories.latest[histories.person] - rows
    taken = np.minimum(after, MAX_LATER_VISITS)
    ends = np.cumsum(taken)
    chosen = np.sort(rng.choice(ends[-1], min(most, ends[-1]), replace=False))
    earlier = ends.searchsorted(chosen, side="right")
    share = chosen - (ends - taken)[earlier] + rng.random(len(chosen))
    return earlier, earlier + 1 + (share * after[earlier] / taken[earlier]).astype(np.int64)
