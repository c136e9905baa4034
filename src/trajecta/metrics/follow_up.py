"""A model's accuracy over exactly the follow-up that was seen, with no outcome filled in.

Each prediction is followed until the person's next assessment, where a newer one takes over. So a
recent prediction counts for the time that has passed, and people may leave for any reason that
their visits recorded. Time that ends in death, with no assessment, counts for neither side.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.points import Points
from trajecta.models.risk_curves.curves import ONSET, at_horizon

MIN_YEARS = 0.02  # less is a rounded age, and no further follow-up
SIDES = 1.96 * np.array([0, -1, 1])  # standard errors to an estimate and its 95% limits
_YEARS_A_PERSON = 1000


@dataclass(frozen=True)
class FollowUp:
    """Of the predictions that have any. Every array is (predictions,)."""

    rows: Ints
    person: Ints
    risk: Floats  # at the horizon
    onset: Mask
    years: Floats  # at risk, taking an onset to lie midway between two assessments
    hazard_well: Floats  # the model's cumulative hazard while the person was known to be well
    hazard_gap: Floats  # and over the gap in which their onset fell; 0 if it is exact

    def take(self, which: Mask | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))


@dataclass(frozen=True)
class Accuracy:
    """Counts are of people. A figure that needs an onset is NaN without one."""

    people: int
    years: float
    onsets: int
    expected: float  # onsets / expected is the true hazard over the model's
    points_an_onset: float  # over 1 where several predictions are followed at once
    dispersion: float  # the variance of `onsets`, over that of a Poisson count
    auc: float  # the chance that an onset had a higher risk than a random year at risk
    auc_variance: float


def follow(
    visits: Points,
    points: Points,
    hazards: Floats,
    starts: Floats,
    min_years: float,
    after_age: Floats | None = None,
) -> FollowUp:
    """Follow each of `points`, with its `hazards`, to the first assessment over `min_years` later.

    `visits` are all the visits before onset. Only time beyond `after_age`, (points,), counts.
    """
    assert visits.outcomes
    assert points.outcomes
    assessed, own = visits.take(visits.outcomes.assessed), points.outcomes
    assert assessed.outcomes
    clock = np.append(assessed.person * _YEARS_A_PERSON + assessed.outcomes.age, np.inf)
    now = points.person * _YEARS_A_PERSON + own.age
    wait = clock[clock.searchsorted(now + min_years + 1e-6)] - now
    seen_again = wait < _YEARS_A_PERSON / 2
    onset = own.seen_ill & ~seen_again
    well = np.where(seen_again, wait, own.well)
    end = np.where(onset, own.ill, well)
    start = np.zeros(len(end)) if after_age is None else np.maximum(after_age - own.age, 0)
    kept = own.assessed & (end > start + MIN_YEARS * (start > 0))
    start, well, end = start[kept], np.maximum(well, start)[kept], end[kept]
    hazards = hazards[kept]

    def cumulative(times: Floats) -> Floats:
        spent = (times[:, None] - starts).clip(0, np.diff(starts, append=np.inf))
        return np.asarray((spent * hazards[:, ONSET]).sum(axis=1))

    return FollowUp(
        points.rows[kept],
        points.person[kept],
        at_horizon(hazards, starts, points.horizon)[:, 1],
        onset[kept],
        (well + end) / 2 - start,
        *np.diff([cumulative(times) for times in (start, well, end)], axis=0),
    )


def accuracy(seen: FollowUp, points_an_onset: float = 1) -> Accuracy:
    """`points_an_onset` is used only where there is no onset to take it from."""
    people, owner = np.unique(seen.person, return_inverse=True)
    counts = np.bincount(owner, seen.onset)
    onsets, total = int((counts > 0).sum()), float(counts.sum())
    expected, dispersion, auc = float(seen.hazard_well.sum()), 1.0, (np.nan, np.nan)
    if onsets:
        points_an_onset, dispersion = total / onsets, float(counts @ counts * onsets / total**2)
        expected, auc = _expected(expected, seen.hazard_gap[seen.onset]), _auc(seen, owner)
    years, expected = float(seen.years.sum()) / points_an_onset, expected / points_an_onset
    return Accuracy(len(people), years, onsets, expected, points_an_onset, dispersion, *auc)


def _expected(while_well: float, gaps: Floats) -> float:
    """The cumulative hazard up to each onset, placed in its gap by the hazard ratio, by EM."""
    expected = while_well + gaps.sum() / 2
    for _ in range(8):
        x = (gaps * len(gaps) / expected).clip(1e-6, 50)
        expected = while_well + gaps @ (1 / x - 1 / np.expm1(x))
    return float(expected)


def _auc(seen: FollowUp, owner: Ints) -> tuple[float, float]:
    """With DeLong's variance, taken over people."""
    level = np.unique(seen.risk, return_inverse=True)[1]
    cases, controls = seen.onset / seen.onset.sum(), seen.years / seen.years.sum()

    def share_below(weights: Floats) -> Floats:
        at = np.bincount(level, weights)
        return np.asarray((at.cumsum() - at / 2)[level])

    outranks, outranked = share_below(controls), 1 - share_below(cases)
    auc = float(cases @ outranks)
    influence = np.bincount(owner, cases * (outranks - auc) + controls * (outranked - auc))
    return auc, float(influence @ influence)
