"""Outcomes filled in from each person's last visit while well.

That visit is the last that is known of someone who left, so going on from it allows for the frail
leaving first. Every earlier point of the person takes its outcome from the same filled-in future.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.outcomes import Outcomes
from trajecta.cohort.points import Points
from trajecta.models.risk_curves.curves import ONSET, as_classes
from trajecta.models.risk_curves.likelihood import Expected, completed

BINS = 10
MIN_FOLLOWED = 10  # people; the curves end where fewer were still followed
POINTS_AT_ONCE = 4096


@dataclass(frozen=True)
class Completion:
    """For each of some points, the hazards and outcome at its person's last visit while well."""

    starts: Floats  # (bins,)
    hazards: Floats  # (people, transitions, bins)
    outcomes: Outcomes  # (people,)
    owner: Ints  # (points,) which of the people
    age: Floats  # (points,)

    def take(self, which: Mask | Ints) -> Self:
        return replace(self, owner=self.owner[which], age=self.age[which])

    def expected(self, cuts: Floats) -> Expected:
        """Events and years well for each point, between `cuts`, in years since that point."""
        parts = []
        for first in range(0, max(len(self.owner), 1), POINTS_AT_ONCE):
            part = slice(first, first + POINTS_AT_ONCE)
            outcomes = self.outcomes.take(self.owner[part])
            own = np.round(cuts + (self.age[part] - outcomes.age)[:, None], 6)
            parts.append(completed(self.hazards[self.owner[part]], self.starts, outcomes, own))
        return Expected(*map(np.concatenate, zip(*parts, strict=True)))

    def chances(self, times: Floats) -> tuple[Floats, Floats]:
        """(points, times) the chance of having converted by then, and (points,) that of having
        been well at the point, which is under 1 only at an unassessed visit."""
        onsets = self.expected(np.concatenate([[-200, 0], times])).events[:, ONSET]
        at_risk = np.maximum(1 - onsets[:, :1], 1e-9)
        return (onsets[:, 1:].cumsum(axis=1) / at_risk).clip(0, 1), at_risk[:, 0]

    def applied_to(self, points: Points) -> Points:
        """The same points, with their chances at the horizon."""
        converted, weights = self.chances(np.array([points.horizon]))
        return replace(points, chances=as_classes(converted[:, 0]), weights=weights)


def last_assessed(person: Ints, outcomes: Outcomes) -> tuple[Ints, Ints]:
    """The index of each person's last assessed point, and for each point its person's number."""
    people, owner = np.unique(person, return_inverse=True)
    last = np.zeros(len(people), dtype=np.int64)
    np.maximum.at(last, owner[outcomes.assessed], np.flatnonzero(outcomes.assessed))
    return last, owner


def time_bins(points: Points) -> Floats:
    """(BINS + 1,) edges from 0 to the end of follow-up, closer together early on."""
    assert points.outcomes
    followed = np.zeros(points.person.max() + 1)
    np.maximum.at(followed, points.person, np.fmax(points.outcomes.well, points.outcomes.ill))
    end = max(np.floor(10 * np.sort(followed)[-MIN_FOLLOWED:][0]) / 10, points.horizon)
    return np.asarray(end * np.linspace(0, 1, BINS + 1) ** 1.5)


def independence(person: Ints, onsets: Floats | Mask) -> float:
    """The weight at which each onset counts once, though all of its person's points see it."""
    once = np.zeros(person.max() + 1)
    np.maximum.at(once, person, onsets)
    return float((once.sum() + 1) / (onsets.sum() + 1))
