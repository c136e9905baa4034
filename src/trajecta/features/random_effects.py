"""A person's random effects in closed form, from the population's parameters."""

from functools import reduce
from operator import add

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.cohort.histories import accumulate


def random_effects(
    time: Floats, residuals: Floats, factors: Floats, offsets: Ints, points: Ints
) -> Floats:
    """(terms, points, measures) conditional means, given each point's history.

    `time` is (visits,). `residuals` is (visits, measures): deviations from the cohort's curve, NaN
    where missing. `factors` is (measures, terms, terms): L, where L L' is the random effects'
    covariance over the residual variance. The answer is L (I + W'W)⁻¹ W'r with W = Z L.

    Only elementwise arithmetic is used, so the rest of a batch cannot affect the rounding.
    """
    terms = factors.shape[1]
    factor = factors.transpose(1, 2, 0)
    missing = np.isnan(residuals)
    # The columns of [W r], for each visit and measure.
    design = np.empty((len(time), terms + 1, len(factors)))
    design[:, :terms] = factor[-1]
    for power in reversed(range(terms - 1)):
        design[:, :terms] *= time[:, None, None]
        design[:, :terms] += factor[power]
    design[:, terms] = residuals
    np.copyto(design, 0, where=missing[:, None])

    system = accumulate(np.add, design[:, :terms, None] * design[:, None], offsets)[points]
    for k in range(terms):  # Gauss-Jordan; the identity keeps every pivot at 1 or more
        pivot_row = system[:, k] / (system[:, k, k, None] + 1)
        system -= system[:, :, k, None] * pivot_row[:, None]
        system[:, k] = pivot_row
    effects: Floats = reduce(add, (factor[:, k, None] * system[:, k, terms] for k in range(terms)))
    return effects
