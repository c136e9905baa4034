"""What a forecast reads from a history: each measure's course so far, and what measures share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.histories import DEMOGRAPHICS, Histories, accumulate, carry_forward
from trajecta.cohort.measures import is_imaging
from trajecta.features.mixed_model import MixedModel
from trajecta.features.random_effects import random_effects

MAX_FACTORS = 6
LATEST_FACTORS = 2  # the strongest, along which the latest values may all have left their lines
COVARIATES_SHARE = 0.75  # of a context, which the stage and a study's covariates give by themselves
AGE_FEATURES = 2  # the first of the shared ones
MIN_NOISE = 0.1  # the share of a level's or slope's variance that is never put down to the factors


@dataclass(frozen=True)
class Summaries:
    level: Floats  # (points, measures) the mixed model's score now
    slope: Floats  # and its change a year
    since: Floats  # the years since the measure was last taken, and 0 if it never was
    context: Floats  # (points, measures) from 0 to 1, how much else is known of the person
    own: Floats  # (points, measures, features), NaN where the measure was never taken
    shared: Floats  # (points, features)


@dataclass(frozen=True)
class Summariser:
    """A line in age for each measure, random by person, and factors across their deviations.

    It reads histories whose values are scores. The factors are posterior means given whichever
    measures a person has, and stand in for those that they lack.
    """

    centre: float
    scale: float
    lines: Floats  # (2, measures) the cohort's, in (age - centre) / scale
    random: Floats  # (measures, 2, 2) as `random_effects` takes them
    loadings: Floats  # (2 x measures, factors) for the deviations in level, then those in slope
    precision: Floats  # (2 x measures,) of what the factors leave
    typical: Floats  # (covariates,) which stands in for a missing one,
    expected: Floats  # (factors, covariates) with what the factors add to it

    @classmethod
    def fit(cls, scored: Histories) -> Self:
        model = MixedModel(scored.age, scored.offsets, "numba")
        fits = [model.fit(column, degree=1) for column in scored.values.T]
        lines = np.array([fit.coefficients for fit in fits]).T
        random = np.array([fit.factor for fit in fits])
        known = np.ma.masked_invalid(scored.covariates)
        # A mark that is recorded only when it is true, such as an onset, is false where missing.
        typical = (known.mean(axis=0) * (known.max(axis=0) > known.min(axis=0))).filled(0)
        unset = np.empty(0)
        fitted = cls(model.centre, model.scale, lines, random, unset, unset, typical, unset)
        deviations = np.hstack(fitted._deviations(scored, scored.latest))
        is_taken = np.tile(np.logical_or.reduceat(~np.isnan(scored.values), scored.offsets[:-1]), 2)
        weights = np.tile(_weights(scored.measures), 2)
        loadings, precision = _factor_analysis(deviations, is_taken, weights)
        fitted = replace(fitted, loadings=loadings, precision=precision)
        centred = (known - known.mean(axis=0)).filled(0)[scored.latest]
        expected = np.linalg.lstsq(fitted._factors(deviations, is_taken), centred, rcond=1e-3)[0]
        return replace(fitted, expected=expected)

    def __call__(self, scored: Histories, points: Ints) -> Summaries:
        """Each point's summaries, from its own history alone."""
        values, offsets, age = scored.values, scored.offsets, scored.age[points, None]
        seen = ~np.isnan(values)
        count = accumulate(np.add, seen.astype(np.float32), offsets)[points]
        deviations = np.hstack(self._deviations(scored, points))
        is_taken = np.tile(count > 0, 2)
        factors = self._factors(deviations, is_taken)
        above, faster = np.hsplit(np.where(is_taken, deviations, factors @ self.loadings.T), 2)
        time = (age - self.centre) / self.scale
        level, slope = self.lines[0] + self.lines[1] * time + above, self.lines[1] + faster

        carried = carry_forward(values, offsets)
        before = np.roll(carried, 1, axis=0)
        before[offsets[:-1]] = np.nan
        previous = carry_forward(
            np.where(seen, np.where(np.isnan(before), values, before), np.nan), offsets
        )
        since = age - carry_forward(np.where(seen, scored.age[:, None], np.nan), offsets)[points]
        last = carried[points] - level
        few = 1 / np.where(count > 0, count, np.nan)
        covariates = scored.covariates[points]
        context = _context(count > 0, _weights(scored.measures), covariates[:, len(DEMOGRAPHICS) :])
        own = [
            count == 0,
            level,
            slope,
            last,
            previous[points] - level,
            accumulate(np.fmin, values, offsets)[points] - level,
            accumulate(np.fmax, values, offsets)[points] - level,
            np.abs(last),
            last * level,
            level * level,
            level * time,
            level * few,
            few,
            np.log1p(since),
            context,
        ]
        shared = [
            time,
            time * time,
            factors,
            np.nan_to_num(last) @ self.loadings[: len(scored.measures), -LATEST_FACTORS:],
            np.where(np.isnan(covariates), self.typical + factors @ self.expected, covariates),
        ]
        own_table = np.stack(own, axis=2, dtype=np.float32)
        line = level, slope / self.scale
        return Summaries(*line, np.nan_to_num(since), context, own_table, np.hstack(shared))

    def _deviations(self, scored: Histories, points: Ints) -> tuple[Floats, Floats]:
        """(points, measures) the person's line less the cohort's: its level now, and its slope."""
        time = (scored.age - self.centre) / self.scale
        residuals = scored.values - (self.lines[0] + self.lines[1] * time[:, None])
        intercept, slope = random_effects(time, residuals, self.random, scored.offsets, points)
        return intercept + slope * time[points, None], slope

    def _factors(self, deviations: Floats, is_taken: Mask) -> Floats:
        weights, size = is_taken * self.precision, self.loadings.shape[1]
        products = self.loadings[:, :, None] * self.loadings[:, None]
        information = (weights @ products.reshape(-1, size * size)).reshape(-1, size, size)
        evidence = (weights * deviations) @ self.loadings
        return np.linalg.solve(information + np.eye(size), evidence[:, :, None])[:, :, 0]


def _weights(measures: tuple[str, ...]) -> Floats:
    """(measures,) such that a hundred regions of one scan count for no more than the tests do."""
    kind = np.array([is_imaging(name) for name in measures], dtype=np.int64)
    weights: Floats = 1 / np.bincount(kind)[kind]
    return weights


def _context(is_taken: Mask, weights: Floats, covariates: Floats) -> Floats:
    """1 with every other measure, and 0 with neither any of those nor any of `covariates`.

    Measures overlap in what they say, so the first few count most.
    """
    known, missing = is_taken * weights, np.ones(is_taken.shape)
    if len(weights) > 1:
        others = np.maximum(known.sum(axis=1, keepdims=True) - known, 0)
        missing -= (others / (weights.sum() - weights)) ** 0.25
    elif not covariates.shape[1]:
        return missing  # the demographics are then all the context that there is
    if covariates.shape[1]:
        missing *= 1 - COVARIATES_SHARE * np.isfinite(covariates).mean(axis=1, keepdims=True)
    return 1 - missing


def _factor_analysis(deviations: Floats, is_taken: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted correlations' leading components. Each is over the people who have both."""
    both = is_taken.T.astype(np.float64) @ is_taken
    covariance = deviations.T @ deviations / (both + 1)
    sd = np.sqrt(np.diag(covariance))
    inverse = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-6)
    root = np.sqrt(weights)
    shared = covariance * np.outer(root * inverse, root * inverse) - MIN_NOISE * np.diag(weights)
    variances, directions = np.linalg.eigh(shared)
    kept = slice(-MAX_FACTORS, None)
    loadings = directions[:, kept] * np.sqrt(np.maximum(variances[kept], 0)) / root[:, None]
    noise = np.maximum(1 - (loadings**2).sum(axis=1), MIN_NOISE)
    return loadings * sd[:, None], inverse**2 / noise
