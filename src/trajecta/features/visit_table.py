"""Visits as one table of measures, age and covariates: what images and sequences are made of."""

import numpy as np
from numpy.typing import NDArray

from trajecta.arrays import Ints
from trajecta.cohort.histories import Histories

# Means, ranges and noise levels are settled long before this many points.
SAMPLED_POINTS = 10_000


def visit_table(histories: Histories) -> NDArray[np.float32]:
    """(visits, measures + 1 + covariates), NaN where missing."""
    columns = [histories.values, histories.age[:, None], histories.covariates]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def sample_around(histories: Histories, points: Ints) -> tuple[Histories, Ints]:
    """`histories.around` an evenly spread sample of the points."""
    return histories.around(points[:: -(-len(points) // SAMPLED_POINTS)])
