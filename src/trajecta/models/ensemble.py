"""The default model: four classifiers on trajectory features, averaged and calibrated.

None of the four can give back a training row, as nearest neighbours or a kernel SVM would.
"""

from typing import Any

import numpy as np
from pydantic import Field
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from trajecta.arrays import Floats
from trajecta.models.calibration import Calibration
from trajecta.models.contract import Trained, TrainingSet
from trajecta.models.members import (
    INNER_FOLDS,
    SoftVote,
    best_ridge_strength,
    logistic,
    with_probabilities,
)
from trajecta.models.trajectories import TrajectorySettings, fit_encoder

ROWS_A_TREE = 5000
BOOSTING_DISTANCE = 4  # the learning rate times the number of trees


class Settings(TrajectorySettings):
    trees: int = Field(100, ge=1)
    smallest_leaf: int = Field(20, ge=10)  # in points; a smaller leaf would describe one person
    kernel_features: int = Field(200, ge=1)
    max_points: int = Field(50_000, ge=200)


def fit(training: TrainingSet, settings: Settings, seed: int) -> Trained:
    encoder = fit_encoder(training, settings, extended=True, seed=seed)
    training = training.labelled().at_most(settings.max_points, seed)
    features = encoder.encode(training.histories, training.points)["features"]
    folds = training.folds(INNER_FOLDS, seed)
    strength = best_ridge_strength(features, training.labels, training.weights, folds)

    # Calibration needs only the members' spread, which a quarter of the trees already have.
    lighter = settings.model_copy(update={"trees": -(-settings.trees // 4)})
    held_out = np.empty((len(features), training.classes))
    for seen, unseen in PredefinedSplit(folds).split():
        members = _members(features[seen], training.take(seen), strength, lighter, seed)
        held_out[unseen] = SoftVote(encoder, members).probabilities({"features": features[unseen]})
    calibration = Calibration.fit(held_out, training.labels, training.weights)
    return SoftVote(encoder, _members(features, training, strength, settings, seed), calibration)


def _members(
    features: Floats, training: TrainingSet, strength: float, settings: Settings, seed: int
) -> list[Any]:
    labels, weights = training.labels, training.weights
    trees = {
        "n_estimators": settings.trees,
        "min_samples_leaf": settings.smallest_leaf,
        "max_features": "sqrt",
        "random_state": seed,
    }
    rows = min(len(features) // 2, ROWS_A_TREE)
    rate = min(BOOSTING_DISTANCE / settings.trees, 0.25)
    classifiers = [
        logistic(strength),
        RandomForestClassifier(max_samples=rows, **trees),
        GradientBoostingClassifier(learning_rate=rate, subsample=rows / len(features), **trees),
    ]
    kernel = RBFSampler(
        gamma=0.25 / features.shape[1], n_components=settings.kernel_features, random_state=seed
    )
    machine = with_probabilities(LinearSVC(C=0.1, dual=False), training.folds(2, seed))
    machine.fit(kernel.fit_transform(features), labels, weights)
    fitted = [classifier.fit(features, labels, weights) for classifier in classifiers]
    return [*fitted, make_pipeline(kernel, machine)]
