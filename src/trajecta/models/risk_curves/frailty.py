"""The risk of someone who lacks some inputs: the mean over the values that those could have.

An encoder puts in the inputs' expected values. Risk is convex in them, so that alone gives too low
a risk. What the inputs would have added to the log hazard is taken as a normal frailty.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.histories import Histories
from trajecta.features.scaling import standardised
from trajecta.features.visit_table import latest_inputs

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


class Frailties(NamedTuple):
    """What each point's missing inputs add to its log hazard of onset. Each is (points,)."""

    mean: Floats
    variance: Floats

    def factors(self, onset: Floats, edges: Floats) -> Floats:
        """(points, bins) on the `onset` hazards: the mean frailty of those still well in each
        bin's middle. It falls with time, as the frailest convert."""
        in_bin = onset * np.diff(edges)
        cumulative = in_bin.cumsum(axis=1) - in_bin / 2
        values = np.exp(self.mean[:, None] + np.sqrt(self.variance)[:, None] * NODES)[:, None]
        # Relative to the least frail, so that the shares cannot all underflow.
        shares = WEIGHTS * np.exp(cumulative[..., None] * (values[..., :1] - values))
        factors: Floats = (shares * values).sum(axis=2) / shares.sum(axis=2)
        return factors


@dataclass(frozen=True)
class FrailtyModel:
    """A Gaussian summary of the `summarised_inputs`, and of a model's use of them.

    Those who have stayed well for years are healthier in what was not measured than newcomers with
    the same scores. The encoders' estimates miss that, and it gives the frailty its mean.
    """

    mean: Floats  # (columns,)
    sd: Floats
    loadings: Floats  # (columns, components)
    effects: Floats  # (columns,) on the log cumulative hazard of onset by the horizon
    usual: float  # the training points' mean variance, which the model's level already allows for

    def frailties(self, prepared: Histories, rows: Ints) -> Frailties | None:
        """None if nobody lacks an input."""
        if not (np.isnan(prepared.values[rows]).any() or np.isnan(prepared.covariates[rows]).any()):
            return None
        table = summarised_inputs(prepared, rows)
        if not (unknown := np.isnan(table) & (self.effects != 0)).any():
            return None
        weights, variances = zip(*(self._given(own.tobytes()) for own in unknown), strict=True)
        means = (standardised(table, self.mean, self.sd) * np.array(weights)).sum(axis=1)
        return Frailties(means, np.array(variances))

    @cached_property
    def _given(self) -> Callable[[bytes], tuple[Floats, float]]:
        """From a mask of missing columns to the mean's weights on the others, and the variance."""
        loadings = self.loadings.astype(np.float64)
        covariance = loadings @ loadings.T + np.eye(len(loadings))
        scale = np.sqrt(covariance.diagonal())
        precision = np.linalg.inv(covariance / np.outer(scale, scale))

        def regression(effects: Floats, lacking: Mask) -> tuple[Floats, float]:
            spread = np.linalg.solve(precision[lacking][:, lacking], effects[lacking])
            return -spread @ precision[lacking] * ~lacking, float(effects[lacking] @ spread)

        @lru_cache(maxsize=1024)
        def given(pattern: bytes) -> tuple[Floats, float]:
            lacking = np.frombuffer(pattern, dtype=bool)
            weights, variance = regression(self.effects * lacking, lacking)
            as_encoded, _ = regression(self.effects * lacking, np.append(lacking[:-1], True))
            return weights - as_encoded, max(variance - self.usual, 0.0)

        return given


def summarised_inputs(prepared: Histories, rows: Ints) -> Floats:
    """(points, columns) the `latest_inputs` and, last, how long the person has been followed."""
    years = prepared.age[rows] - prepared.age[prepared.offsets[prepared.person[rows]]]
    return np.column_stack([latest_inputs(prepared, rows), np.log1p(years)])
