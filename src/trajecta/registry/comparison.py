"""Measuring bundles on the workspace's people whom they were not trained on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.bundle.store import Bundle
from trajecta.cohort.points import Points
from trajecta.cohort.splits import is_test_person
from trajecta.cohort.storage import load_cohort
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.metrics.resampling import count_people, intervals
from trajecta.metrics.scores import squared_errors, weighted_mean
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import COHORT, data_paths
from trajecta.registry.rosters import stored_roster
from trajecta.registry.withdrawals import origin, sync_withdrawals, without_withdrawn
from trajecta.training.study import with_outcomes

MIN_PEOPLE = 10
RESAMPLES = 500


@dataclass(frozen=True)
class Gap:
    estimate: float
    low: float  # the 95% interval, from resampling people
    high: float
    people: int

    def __str__(self) -> str:
        return f"{self.estimate:+.3f} ({self.low:+.3f} to {self.high:+.3f}) on {self.people} people"


class UnseenPeople:
    """The cohort as last assembled, less anyone who has withdrawn since."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace

    def calibration_gap(self, bundle: Bundle) -> Gap:
        """Predicted minus observed share of the outcome that is furthest off, the last if tied."""
        points = self._points(bundle)
        errors = self._predict(bundle, points) - points.chances
        gaps = [_gap(points, column) for column in errors.T[::-1]]
        return max(gaps, key=lambda gap: round(abs(gap.estimate), 6))

    def brier_gap(self, challenger: Bundle, champion: Bundle) -> Gap:
        """Positive where the challenger is worse."""
        points = self._points(challenger, champion)
        new, old = (
            squared_errors(self._predict(bundle, points), points.chances)
            for bundle in (challenger, champion)
        )
        return _gap(points, new - old)

    def unseen_by(self, bundle: Bundle) -> Mask:
        """(people,) on the bundle's test side, or absent from the cohort that it was trained on."""
        subjects, lineage = self._cohort.histories.subjects, bundle.manifest.lineage
        split = lineage.get("parameters", {}).get("split")
        if split is None:
            raise UserError(f"{bundle.manifest.name} does not record whom it was trained on")
        with open_data(self._workspace) as data:
            roster = stored_roster(data, lineage.get("data", {}).get(COHORT))
        absent = np.zeros(len(subjects), dtype=bool)
        if roster:
            then = [roster.id_of(*origin(self._cohort.study, subject)) for subject in subjects]
            subjects, absent = np.array(then, dtype=object), np.array([not own for own in then])
        unseen = is_test_person(subjects, split["test_fraction"], split["salt"])
        return unseen | absent

    @cached_property
    def _cohort(self) -> Cohort:
        cohort = load_cohort(data_paths(self._workspace)[COHORT])
        return without_withdrawn(self._workspace, sync_withdrawals(self._workspace), cohort)

    def _points(self, *bundles: Bundle) -> Points:
        points = with_outcomes(self._cohort, *map(RiskModel, bundles)).scored
        unseen = np.all([self.unseen_by(bundle) for bundle in bundles], axis=0)
        points = points.take(unseen[points.person])
        known = points.evidence >= 0
        people = count_people(points.person[known])
        if people < MIN_PEOPLE or len(np.unique(points.evidence[known])) < 2:
            raise UserError(
                f"only {people} people with a known outcome were not trained on, and at least "
                f"{MIN_PEOPLE}, of differing outcomes, are needed"
            )
        return points

    def _predict(self, bundle: Bundle, points: Points) -> Floats:
        return RiskModel(bundle).probabilities(self._cohort.histories, points.rows)


def _gap(points: Points, values: Floats) -> Gap:
    def mean(which: Ints, weights: Floats) -> dict[str, Floats]:
        return {"mean": weighted_mean(values[which], weights)}

    estimate, low, high = intervals(points, mean, RESAMPLES)["mean"].tolist()
    return Gap(estimate, low, high, count_people(points.person[points.weights > 0]))
