"""Hazards fitted to trajectory features: the `hazards` family, and the reference for outcomes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trajecta.arrays import Array, Floats
from trajecta.features.trajectory import TrajectoryEncoder
from trajecta.models.contract import TrainingSet
from trajecta.models.risk_curves.fitting import fit_hazards
from trajecta.models.risk_curves.hazard_model import HazardModel
from trajecta.models.trajectories import TrajectorySettings, fit_encoder

if TYPE_CHECKING:
    from onnx import ModelProto


@dataclass(frozen=True)
class TrajectoryHazards:
    encoder: TrajectoryEncoder
    model: HazardModel
    holds_rows = False

    def hazards(self, inputs: dict[str, Array]) -> Floats:
        return self.model.hazards(inputs["features"])

    def to_onnx(self) -> "ModelProto":
        return self.model.to_onnx()


def fit_trajectory_hazards(
    training: TrainingSet, settings: TrajectorySettings, max_points: int, seed: int
) -> TrajectoryHazards:
    """Beyond `max_points`, on a sample of whole people: outcomes are completed within a person."""
    encoder = fit_encoder(training, settings, extended=True, seed=seed)
    person = training.histories.person[training.points]
    drawn = np.random.default_rng(seed).random(person.max() + 1) < max_points / len(person)
    training, person = training.take(drawn[person]), person[drawn[person]]
    assert training.outcomes
    assert training.edges is not None
    features = encoder.encode(*training.histories.around(training.points))["features"]
    personal = encoder.personal_columns
    levels = np.append(encoder.level_columns, personal[-1])
    model = fit_hazards(features, person, training.outcomes, training.edges, personal, levels)
    return TrajectoryHazards(encoder, model)
