"""A history summarised by its mixed-model trajectories."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.histories import Histories, accumulate
from trajecta.features.imputation import fit_loadings, imputed
from trajecta.features.mixed_model import TrajectoryFit
from trajecta.features.random_effects import random_effects
from trajecta.features.scaling import moments, standardised


@dataclass(frozen=True)
class TrajectoryEncoder:
    """For each measure: the random effects, the deviation from the cohort's curve at the first and
    the last value, and the slope between those two. For the person: sex, mean age and last age.

    `extended` adds each measure's last value and fitted current level, and the other covariates.
    """

    kind: ClassVar[str] = "trajectory"
    measures: tuple[str, ...]
    centre: float
    scale: float
    coefficients: Floats  # (terms, measures)
    factors: Floats  # (measures, terms, terms)
    singular: Mask  # (measures,)
    extended: bool
    mean: Floats
    sd: Floats
    loadings: Floats = field(default_factory=lambda: np.empty(0))  # none: the mean stands in

    @classmethod
    def fit(
        cls, fits: Mapping[str, TrajectoryFit], histories: Histories, points: Ints, extended: bool
    ) -> Self:
        terms = max((len(fit.coefficients) for fit in fits.values()), default=2)
        coefficients, factors = np.zeros((terms, len(fits))), np.zeros((len(fits), terms, terms))
        for column, fit in enumerate(fits.values()):
            own = len(fit.coefficients)
            coefficients[:own, column], factors[column, :own, :own] = fit.coefficients, fit.factor
        singular = np.array([fit.singular for fit in fits.values()], dtype=bool)
        clock = next(((fit.centre, fit.scale) for fit in fits.values()), (0.0, 1.0))
        curves = *clock, coefficients, factors, singular
        encoder = cls(tuple(fits), *curves, extended, mean=np.empty(0), sd=np.empty(0))
        features = encoder._features(histories, points)
        mean, sd = moments(features)
        loadings = fit_loadings(standardised(features, mean, sd))
        return replace(encoder, mean=mean, sd=sd, loadings=loadings)

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        features = self._features(histories, points)
        unknown, count, terms = np.isnan(features), len(self.measures), len(self.coefficients)
        # All of a measure's features are unknown where it has no first value, and only there.
        never_taken = np.tile(unknown[:, terms * count :][:, :count], terms + 3 + 2 * self.extended)
        unknown[:, : never_taken.shape[1]] = never_taken
        features = standardised(features, self.mean, self.sd)
        return {"features": imputed(features, unknown, self.loadings)}

    @property
    def level_columns(self) -> Ints:
        """Where each measure's fitted current level is among the `extended` features."""
        return np.arange(len(self.measures)) + (len(self.coefficients) + 4) * len(self.measures)

    @property
    def personal_columns(self) -> Ints:
        """Where the covariates and the last age are among the `extended` features."""
        after = np.arange((len(self.coefficients) + 5) * len(self.measures), len(self.mean))
        return np.delete(after, -2)

    def by_measure(self, histories: Histories, points: Ints) -> list[Floats]:
        """One (points, measures) array for each feature that a measure has."""
        values = histories.with_measures(self.measures).values.astype(np.float64)
        age, offsets = histories.age, histories.offsets
        time = (age - self.centre) / self.scale
        curve = _polynomial(self.coefficients, time)
        residuals = values - curve
        effects = random_effects(time, residuals, self.factors, offsets, points)

        # Where a history has no value, both ends fall on the point itself, which is then NaN.
        rows, seen, here = np.arange(len(age))[:, None], ~np.isnan(values), points[:, None]
        first = accumulate(np.minimum, np.where(seen, rows, len(age)), offsets)[points]
        first = np.minimum(first, here)
        last = np.maximum(np.maximum.accumulate(seen * rows, axis=0)[points], first)
        columns = np.arange(len(self.measures))
        years = age[last] - age[first]
        latest = values[last, columns]
        slope = (latest - values[first, columns]) / np.where(years > 0, years, np.nan)
        features = [*effects, residuals[first, columns], residuals[last, columns], slope]
        if self.extended:
            level = curve[points] + _polynomial(effects, time[points])
            features += [np.where(np.isnan(latest), level, latest), level]
        return features

    def _features(self, histories: Histories, points: Ints) -> Floats:
        visits = points + 1 - histories.offsets[histories.person[points]]
        mean_age = accumulate(np.add, histories.age, histories.offsets)[points] / visits
        covariates = histories.covariates[points, : None if self.extended else 1]
        ages = mean_age[:, None], histories.age[points, None]
        return np.concatenate([*self.by_measure(histories, points), covariates, *ages], axis=1)


def _polynomial(coefficients: Floats, time: Floats) -> Floats:
    """(times, measures) by Horner's rule."""
    result: Floats = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        result = result * time[:, None] + coefficient
    return result
