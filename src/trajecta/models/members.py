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

    def loss(strength: float) -> float:
        held_out = np.empty((len(labels), labels.max() + 1))
        for seen, unseen in PredefinedSplit(folds).split():
            model = logistic(strength).fit(features[seen], labels[seen], weights[seen])
            held_out[unseen] = model.predict_proba(features[unseen])
        return float(-weights @ np.log(held_out[np.arange(len(labels)), labels] + 1e-12))

    return min((0.001, 0.003, 0.01, 0.03, 0.1, 1.0), key=loss)


def with_probabilities(machine: Any, folds: Ints) -> Any:
    """A support vector machine with a sigmoid on its margin, fitted across folds of people."""
    return CalibratedClassifierCV(machine, cv=PredefinedSplit(folds), ensemble=False)
