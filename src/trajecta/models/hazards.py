"""Three hazards on trajectory features, fitted directly by the illness-death likelihood."""

from pydantic import Field

from trajecta.errors import UserError
from trajecta.models.contract import TrainingSet
from trajecta.models.risk_curves.on_trajectories import TrajectoryHazards, fit_trajectory_hazards
from trajecta.models.trajectories import TrajectorySettings


class Settings(TrajectorySettings):
    max_points: int = Field(50_000, ge=200)


def fit(training: TrainingSet, settings: Settings, seed: int) -> TrajectoryHazards:
    if not training.outcomes:
        raise UserError("Hazards need a prospective conversion task.")
    return fit_trajectory_hazards(training, settings, settings.max_points, seed)
