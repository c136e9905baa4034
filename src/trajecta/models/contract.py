"""What every model family takes and gives.

A family is a module of this package with a `Settings` class (an `Options`) and a function
`fit(training, settings, seed) -> Trained`. A line under `models:` in the parameters enters it.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.histories import Histories
from trajecta.cohort.splits import person_folds
from trajecta.features.encoder import Encoder

if TYPE_CHECKING:
    from onnx import ModelProto

OUTPUT = "probabilities"


@dataclass(frozen=True)
class TrainingSet:
    """Training people only, with volumes already normalised and scanner offsets removed."""

    histories: Histories
    points: Ints  # (points,) rows of `histories`
    labels: Ints  # (points,) 0 to classes - 1, or -1 where the outcome is censored or unknown
    weights: Floats  # (points,) censoring weights; 0 where unlabelled
    classes: int  # 2 for a conversion, where class 1 converts; 3 for the next diagnosis

    def take(self, which: Mask | Ints) -> "TrainingSet":
        return TrainingSet(
            self.histories,
            self.points[which],
            self.labels[which],
            self.weights[which],
            self.classes,
        )

    def labelled(self) -> "TrainingSet":
        return self.take(self.labels >= 0)

    def at_most(self, count: int, seed: int) -> "TrainingSet":
        """A random `count` of the points if there are more, with just their people's histories."""
        if len(self.points) <= count:
            return self
        drawn = np.random.default_rng(seed).choice(len(self.points), count, replace=False)
        sample = self.take(np.sort(drawn))
        histories, points = self.histories.around(sample.points)
        return replace(sample, histories=histories, points=points)

    def folds(self, count: int, seed: int) -> Ints:
        """(points,) inner folds by person, for tuning, calibration and early stopping."""
        return person_folds(self.histories.person[self.points], self.labels, count, seed)

    @property
    def prevalence(self) -> Floats:
        """(classes,) the weighted share of each class."""
        totals = np.bincount(np.maximum(self.labels, 0), self.weights, minlength=self.classes)
        shares: Floats = totals / self.weights.sum()
        return shares


class Trained(Protocol):
    @property
    def encoder(self) -> Encoder: ...

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back out of the model."""

    def probabilities(self, inputs: dict[str, Array]) -> Floats:
        """(points, classes) from the encoder's output, by the library that trained the model."""

    def to_onnx(self) -> "ModelProto":
        """A graph from the encoder's output to OUTPUT, for any number of points."""
