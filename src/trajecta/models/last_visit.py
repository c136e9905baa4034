"""The baseline: ridge logistic regression on the latest value of every measure."""

from pydantic import Field

from trajecta.features.last_visit import LastVisitEncoder
from trajecta.models.contract import Trained, TrainingSet
from trajecta.models.members import INNER_FOLDS, SoftVote, best_ridge_strength, logistic
from trajecta.options import Options


class Settings(Options):
    max_points: int = Field(50_000, ge=200)


def fit(training: TrainingSet, settings: Settings, seed: int) -> Trained:
    training = training.labelled().at_most(settings.max_points, seed).by_outcome(seed)
    encoder = LastVisitEncoder.fit(training.histories, training.points)
    features = encoder.encode(training.histories, training.points)["features"]
    examples = features, training.labels, training.weights
    strength = best_ridge_strength(*examples, training.folds(INNER_FOLDS, seed))
    return SoftVote(encoder, [logistic(strength).fit(*examples)])
