"""Seo and Wang's three comparisons, which see the latest record and the SNPs but no history."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import PredefinedSplit
from sklearn.neural_network import MLPClassifier

from trajecta.arrays import Floats
from trajecta.features.snapshot import SnapshotEncoder
from trajecta.models.calibration import Calibration
from trajecta.models.contract import Trained, TrainingSet
from trajecta.models.members import INNER_FOLDS, SoftVote, with_probabilities
from trajecta.options import Options


class Settings(Options):
    learner: Literal["forest", "ridge", "network"] = "ridge"
    snps: bool = True
    calibrate: bool = True
    trees: PositiveInt = 100
    depth: PositiveInt = 34
    penalty: PositiveFloat = 1000
    layers: tuple[PositiveInt, ...] = Field(default=(150, 125, 100, 50, 25), min_length=1)
    epochs: PositiveInt = 10
    max_points: int = Field(default=10_000, ge=200)


PUBLISHED = Settings(calibrate=False)


def fit(training: TrainingSet, settings: Settings, seed: int) -> Trained:
    training = training.labelled().at_most(settings.max_points, seed).by_outcome(seed)
    encoder = SnapshotEncoder.fit(training.histories, training.points, snps=settings.snps)
    features = encoder.encode(training.histories, training.points)["features"]
    holds_rows = settings.learner == "forest"  # so deep a tree has leaves of one person
    # Ridge gives no probabilities of its own, so it is always calibrated as it is fitted.
    if not settings.calibrate or settings.learner == "ridge":
        return SoftVote(encoder, [_fitted(features, training, settings, seed)], None, holds_rows)
    members, held_out = [], np.empty((len(features), training.classes))
    for seen, unseen in PredefinedSplit(training.folds(INNER_FOLDS, seed)).split():
        members.append(_fitted(features[seen], training.take(seen), settings, seed))
        held_out[unseen] = members[-1].predict_proba(features[unseen])
    calibration = Calibration.fit(held_out, training.chances, training.weights)
    return SoftVote(encoder, members, calibration, holds_rows)


def _fitted(features: Floats, training: TrainingSet, settings: Settings, seed: int) -> Any:
    examples = features, training.labels, training.weights
    if settings.learner == "ridge":
        ridge = RidgeClassifier(alpha=settings.penalty)
        return with_probabilities(ridge, training.folds(INNER_FOLDS, seed)).fit(*examples)
    if settings.learner == "forest":
        forest = RandomForestClassifier(settings.trees, max_depth=settings.depth, random_state=seed)
        return forest.fit(*examples)
    network = MLPClassifier(settings.layers, random_state=np.random.RandomState(seed))
    for _ in range(settings.epochs):
        network.partial_fit(*examples, classes=np.arange(training.classes))
    return network
