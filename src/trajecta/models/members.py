"""scikit-learn classifiers that vote: the trained form of every family that is not a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit

from trajecta.arrays import Array, Floats, Ints
from trajecta.features.encoder import Encoder
from trajecta.models.calibration import Calibration

if TYPE_CHECKING:
    from onnx import ModelProto

INNER_FOLDS = 3
RIDGE_STRENGTHS = (0.001, 0.003, 0.01, 0.03, 0.1, 1.0)


@dataclass(frozen=True)
class SoftVote:
    """Fitted classifiers over an encoder's `features`."""

    encoder: Encoder
    members: Sequence[Any]
    calibration: Calibration | None = None
    holds_rows: bool = False

    def probabilities(self, inputs: dict[str, Array]) -> Floats:
        votes = [member.predict_proba(inputs["features"]) for member in self.members]
        mean: Floats = np.mean(votes, axis=0)
        return self.calibration.apply(mean) if self.calibration else mean

    def to_onnx(self) -> "ModelProto":
        from trajecta.models.graphs import voting_graph  # slow to import, and folds do not need it

        return voting_graph(self.members, self.calibration)


def logistic(strength: float = 1.0) -> Any:
    return LogisticRegression(C=strength, max_iter=1000)


def best_ridge_strength(features: Floats, labels: Ints, weights: Floats, folds: Ints) -> float:
    """The logistic regression's C with the least weighted log loss over the folds."""

    losses = np.zeros(len(RIDGE_STRENGTHS))
    for seen, unseen in PredefinedSplit(folds).split():
        model = logistic().set_params(warm_start=True, tol=1e-3)
        for index, strength in enumerate(RIDGE_STRENGTHS):
            model.set_params(C=strength).fit(features[seen], labels[seen], weights[seen])
            given = model.predict_proba(features[unseen])[np.arange(len(unseen)), labels[unseen]]
            losses[index] -= weights[unseen] @ np.log(given + 1e-12)
    return RIDGE_STRENGTHS[losses.argmin()]


def with_probabilities(machine: Any, folds: Ints) -> Any:
    """A support vector machine with a sigmoid on its margin, fitted across folds of people."""
    return CalibratedClassifierCV(machine, cv=PredefinedSplit(folds), ensemble=False)
