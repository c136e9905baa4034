"""Measuring bundles on the people whom the first is meant for, and whom it did not learn from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from trajecta.arrays import Floats, Ints, Mask
from trajecta.bundle.store import Bundle
from trajecta.cohort.points import Points
from trajecta.cohort.storage import load_cohort
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.metrics.performance import Predictions
from trajecta.metrics.resampling import count_people, intervals
from trajecta.metrics.scores import squared_errors, weighted_mean
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import COHORT, data_paths
from trajecta.registry.rosters import on_training_side, stored_cohort, stored_roster, trained_people
from trajecta.registry.sites import read_site, restored_site
from trajecta.registry.withdrawals import known_withdrawals, origin, without_withdrawn
from trajecta.training.recalibration import RECALIBRATED, RECALIBRATION, largest_gap, recalibrate
from trajecta.training.study import with_outcomes

MIN_PEOPLE = 10
RESAMPLES = 500
REFIT_TOLERANCE = 1e-3  # in risk; machines round differently


@dataclass(frozen=True)
class Gap:
    estimate: float
    low: float  # the 95% interval, from resampling people
    high: float
    people: int

    def __str__(self) -> str:
        return f"{self.estimate:+.3f} ({self.low:+.3f} to {self.high:+.3f}) on {self.people} people"


def is_recalibrated(bundle: Bundle) -> bool:
    return RECALIBRATION in bundle.manifest.lineage


def brier_gap(found: Predictions, challenger: Bundle, champion: Bundle) -> Gap:
    """Positive where the challenger is worse."""
    new, old = (
        squared_errors(found.by_model[bundle.digest], found.points.chances)
        for bundle in (challenger, champion)
    )
    return _gap(found.points, new - old)


class UnseenPeople:
    """Predictions by each bundle's digest. Nobody who has withdrawn consent is scored."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._refitted: dict[str, tuple[Cohort, Predictions]] = {}

    def calibration_gap(self, bundle: Bundle) -> Gap:
        """Predicted minus observed share of the outcome that is furthest off, the last if tied."""
        found = self.meant_for(bundle)
        errors = found.by_model[bundle.digest] - found.points.chances
        gaps = [_gap(found.points, column) for column in errors.T[::-1]]
        return max(gaps, key=lambda gap: round(abs(gap.estimate), 6))

    def meant_for(self, *bundles: Bundle) -> Predictions:
        """At the first bundle's site if it was recalibrated, and otherwise in the cohort."""
        return self.at_site(*bundles) if is_recalibrated(bundles[0]) else self.in_cohort(*bundles)

    def in_cohort(self, *bundles: Bundle) -> Predictions:
        """For the people of the cohort as last assembled whom no bundle was trained on."""
        models = [RiskModel(bundle) for bundle in bundles]
        points = with_outcomes(self._cohort, *models).scored
        unseen = np.all([self.unseen_by(bundle) for bundle in bundles], axis=0)
        points = _enough(points.take(unseen[points.person]))
        at = self._cohort.histories, points.rows
        return Predictions(points, {own.bundle.digest: own.probabilities(*at) for own in models})

    def at_site(self, recalibrated: Bundle, *others: Bundle) -> Predictions:
        """For the people it was recalibrated on, by cross-validation, less the others' trainees."""
        site, held_out = self._cross_validated(recalibrated)
        points, unseen = held_out.points, np.ones(len(site.offsets) - 1, dtype=bool)
        by_model = {}
        for other in others:
            model, lineage = RiskModel(other), other.manifest.lineage
            with restored_site(self._workspace, recalibrated.manifest) as folder:
                own = read_site(folder, model)  # it may read other measures
            rows = _visits(own).get_indexer(_visits(site)[points.rows])
            if (rows < 0).any():
                raise UserError("the two models do not read the same visits from the site's files")
            by_model[other.digest] = model.probabilities(own.histories, rows)
            if trained_on := stored_cohort(self._workspace, lineage.get("data", {}).get(COHORT)):
                unseen &= ~trained_people(other.manifest, trained_on, site)
        by_model[recalibrated.digest] = held_out.by_model[RECALIBRATED]
        found = Predictions(points, by_model).take(unseen[points.person])
        _enough(found.points)
        return found

    def unseen_by(self, bundle: Bundle) -> Mask:
        """(people,) on the bundle's test side, or absent from the cohort that it was trained on."""
        subjects, lineage = self._cohort.histories.subjects, bundle.manifest.lineage
        if "split" not in lineage.get("parameters", {}):
            raise UserError(f"{bundle.manifest.name} does not record whom it was trained on")
        with open_data(self._workspace) as data:
            roster = stored_roster(data, lineage.get("data", {}).get(COHORT))
        absent = np.zeros(len(subjects), dtype=bool)
        if roster:
            then = [roster.id_of(*origin(self._cohort.study, subject)) for subject in subjects]
            subjects, absent = np.array(then, dtype=object), np.array([not own for own in then])
        return ~on_training_side(bundle.manifest, subjects) | absent

    @cached_property
    def _cohort(self) -> Cohort:
        return self._consenting(load_cohort(data_paths(self._workspace)[COHORT]))

    def _consenting(self, cohort: Cohort) -> Cohort:
        return without_withdrawn(self._workspace, list(known_withdrawals(self._workspace)), cohort)

    def _cross_validated(self, bundle: Bundle) -> tuple[Cohort, Predictions]:
        if bundle.digest not in self._refitted:
            with restored_site(self._workspace, bundle.manifest) as folder:
                site = load_cohort(folder)
            if self._consenting(site) is not site:
                raise UserError("someone at its site has withdrawn consent")
            refitted = recalibrate(bundle, site)
            if largest_gap(bundle, refitted.bundle, site) > REFIT_TOLERANCE:
                raise UserError("its curve head is not the one that its site's data gives")
            self._refitted[bundle.digest] = site, refitted.held_out
        return self._refitted[bundle.digest]


def _visits(cohort: Cohort) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([cohort.labels("subject"), cohort.numbers("age")])


def _enough(points: Points) -> Points:
    known = points.evidence >= 0
    people = count_people(points.person[known])
    if people < MIN_PEOPLE or len(np.unique(points.evidence[known])) < 2:
        raise UserError(
            f"only {people} people with a known outcome were not trained on, and at least "
            f"{MIN_PEOPLE}, of differing outcomes, are needed"
        )
    return points


def _gap(points: Points, values: Floats) -> Gap:
    def mean(which: Ints, weights: Floats) -> dict[str, Floats]:
        return {"mean": weighted_mean(values[which], weights)}

    estimate, low, high = intervals(points, mean, RESAMPLES)["mean"].tolist()
    return Gap(estimate, low, high, count_people(points.person[points.weights > 0]))
