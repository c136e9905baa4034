"""95% intervals from resampling people, since one person's visits are not independent."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.cohort.points import Points

Key = TypeVar("Key", bound=Hashable)
Interval = Floats  # (3, ...): the estimate, then its lower and upper limits; NaN where undefined

MAX_PEOPLE = 3000
CELLS_AT_ONCE = 200_000  # of a weight matrix, so that it stays in the processor's cache
MIN_DEFINED = 0.9  # the share of resamples that must give a figure for it to have an interval


def intervals(
    points: Points, statistic: Callable[[Ints, Floats], dict[Key, Floats]], resamples: int
) -> dict[Key, Interval]:
    """Percentile intervals, widened for the share of the outcomes that was filled in.

    `statistic(which, weights)` takes indexes of points that have a weight, with their (resamples,
    which) weights, and gives figures that are (resamples, ...). Beyond MAX_PEOPLE, that many are
    resampled and their spread is scaled to the whole by the square-root law.
    """
    rng = np.random.default_rng(0)

    def observed(which: Ints, among: Points) -> dict[Key, Floats]:
        known = among.weights > 0
        return statistic(which[known], among.weights[None, known])

    whole = observed(np.arange(len(points)), points)
    which = sample_people(points, MAX_PEOPLE)
    sample = points.take(which)
    centre = whole if len(sample) == len(points) else observed(which, sample)
    known, step = sample.weights > 0, CELLS_AT_ONCE // len(sample) + 1
    parts = [
        statistic(which[known], _weights(sample, min(step, resamples - done), rng)[:, known])
        for done in range(0, resamples, step)
    ]
    scale = np.sqrt(count_people(sample.person) / count_people(points.person))
    scale /= seen_share(points.chances[:, -1], points.weights)
    found = {}
    for key, estimate in whole.items():
        spread = _limits(np.concatenate([part[key] for part in parts])) - centre[key]
        found[key] = np.concatenate([estimate, estimate + scale * spread])
    return found


def count_people(person: Ints) -> int:
    return len(np.unique(person))


def sample_people(points: Points, most: int) -> Ints:
    """Indexes of all the points of at most `most` people, drawn with a fixed seed."""
    chosen = np.random.default_rng(0).permutation(np.unique(points.person))[:most]
    return np.flatnonzero(np.isin(points.person, chosen))


def _weights(points: Points, resamples: int, rng: np.random.Generator) -> Floats:
    """(resamples, points) how often each point was drawn, times its own weight."""
    people, owner = np.unique(points.person, return_inverse=True)
    draws = rng.integers(len(people), size=(resamples, len(people)))
    copies = np.array([np.bincount(drawn, minlength=len(people)) for drawn in draws])[:, owner]
    weights: Floats = copies * points.weights
    return weights


def seen_share(chances: Floats, weights: Floats) -> float:
    """The share of the outcome's variance that the chances resolve: 1 where all were seen.

    Resampling holds the filled-in chances fixed, though they were estimated from the seen ones.
    By the missing-information principle, that makes the spread too narrow by this factor.
    """
    weights = weights + 1e-12
    unresolved = np.average(chances * (1 - chances), weights=weights)
    resolved = np.average((chances - np.average(chances, weights=weights)) ** 2, weights=weights)
    return float((resolved + 1e-12) / (resolved + unresolved + 1e-12))


def _limits(draws: Floats) -> Floats:
    undefined = np.isnan(draws).mean(axis=0) > 1 - MIN_DEFINED
    limits = np.nanquantile(np.where(undefined, 0, draws), [0.025, 0.975], axis=0)
    return np.where(undefined, np.nan, limits)
