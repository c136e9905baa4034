"""What all families share in one fold: the preparation, the mixed models and the reference.

The reference is a model of hazards that gives each point its chance of having converted. Those
chances are the labels of the fold's training people, and the outcome of the people held out.
"""

from dataclasses import dataclass, replace

import numpy as np

from trajecta.arrays import Floats, Mask
from trajecta.cohort.histories import Histories
from trajecta.cohort.points import Points
from trajecta.features.mixed_model import MixedModel, TrajectoryFit
from trajecta.features.preparation import Preparation
from trajecta.inference.batches import batches
from trajecta.models.contract import TrainingSet
from trajecta.models.risk_curves.completion import last_assessed
from trajecta.models.risk_curves.on_trajectories import fit_trajectory_hazards
from trajecta.models.trajectories import TrajectorySettings
from trajecta.threads import one_thread

REFERENCE = TrajectorySettings(max_measures=8)
MAX_REFERENCE_POINTS = 30_000
MAX_TRAJECTORY_PEOPLE = 20_000  # a mixed model's few parameters are settled long before


@dataclass(frozen=True)
class Fold:
    """Fitted on the fold's training people alone."""

    preparation: Preparation
    trajectories: dict[str, TrajectoryFit]
    # For a risk: (people, transitions, bins) at everyone's last visit while well.
    hazards: Floats | None = None

    def training_set(
        self, histories: Histories, points: Points, edges: Floats | None
    ) -> TrainingSet:
        """Everything that a model may learn from: the people of `points`, up to their last one."""
        own, rows = histories.around(points.rows)
        known = points.chances, points.weights, points.outcomes, edges, self.trajectories
        return TrainingSet(self.preparation.apply(own), rows, *known)


def fit_fold(
    histories: Histories,
    points: Points,
    unread: tuple[str, ...],
    derived: dict[str, str] | None = None,
) -> Fold:
    """From the people of `points`. Models will not see the `unread` covariates."""
    with one_thread():
        last = points.last_of_each_person().rows
        own = histories.up_to(last[:: len(last) // MAX_TRAJECTORY_PEOPLE + 1])
        preparation = Preparation.fit(own, unread, derived)
        own = preparation.apply(own)
        model = MixedModel(own.age, own.offsets, "numba")
        columns = zip(own.measures, own.values.T, strict=True)
        return Fold(preparation, {name: model.fit(values, 1) for name, values in columns})


def with_reference(
    fold: Fold,
    histories: Histories,
    visits: Points,
    seen: Mask,
    edges: Floats,
    stage_indicators: tuple[str, ...],
) -> Fold:
    """The fold with its reference, fitted on the `seen` ones of all the visits before onset.

    Unlike the families it reads the diagnosis, as a person may have moved to another stage by
    their last visit.
    """
    assert visits.outcomes
    covariates = fold.preparation.covariates + stage_indicators
    informed = replace(fold, preparation=replace(fold.preparation, covariates=covariates))
    drawn = np.random.default_rng(0).random(len(histories.subjects))[visits.person]
    sample = visits.take(seen & (drawn < MAX_REFERENCE_POINTS / seen.sum()))
    with one_thread():
        training = informed.training_set(histories, sample, edges)
        reference = fit_trajectory_hazards(training, REFERENCE, MAX_REFERENCE_POINTS, seed=0)
        preparation = informed.preparation.restricted_to(set(reference.encoder.measures))
        last = visits.rows[last_assessed(visits.person, visits.outcomes)[0]]
        parts = [
            reference.hazards(reference.encoder.encode(preparation.apply(batch), rows))
            for batch, rows in batches(histories.with_measures(preparation.measures), last)
        ]
    return replace(fold, hazards=np.concatenate(parts))
