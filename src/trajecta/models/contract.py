"""What every model family takes and gives.

A family is a module with a `Settings` class (an `Options`) and a function
`fit(training, settings, seed) -> Trained`. It lies in this package or in a workspace's families/.
A line under `models:` in the parameters enters it.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.histories import Histories
from trajecta.cohort.outcomes import Outcomes
from trajecta.cohort.splits import person_folds
from trajecta.features.encoder import Encoder

if TYPE_CHECKING:
    from onnx import ModelProto

    from trajecta.features.mixed_model import TrajectoryFit

OUTPUT = "probabilities"
MIN_SHARE = 0.1  # of a point, for one of its outcomes to be a row of its own


@dataclass(frozen=True)
class TrainingSet:
    """Training people only, with volumes already normalised and scanner offsets removed."""

    histories: Histories
    points: Ints  # (points,) rows of `histories`
    chances: Floats  # (points, classes) the chance of each outcome; in a conversion, 1 converts
    weights: Floats  # (points,) 0 where nothing is known of the outcome
    outcomes: Outcomes | None = None  # for a risk: what was seen after each point
    edges: Floats | None = None  # for a risk: the bins of time in which hazards are constant
    # Each measure's straight-line mixed model, where it has been fitted for all families at once.
    trajectories: "dict[str, TrajectoryFit]" = field(default_factory=dict)

    @property
    def classes(self) -> int:
        return int(self.chances.shape[1])

    @property
    def labels(self) -> Ints:
        """(points,) the likeliest class, or -1 where nothing is known."""
        return np.where(self.weights > 0, self.chances.argmax(axis=1), -1)

    @property
    def severity(self) -> Floats:
        """(points,) the expected class. Classes rise with severity."""
        return self.chances @ np.arange(self.classes)

    def take(self, which: Mask | Ints) -> "TrainingSet":
        return replace(
            self,
            points=self.points[which],
            chances=self.chances[which],
            weights=self.weights[which],
            outcomes=self.outcomes and self.outcomes.take(which),
        )

    def labelled(self) -> "TrainingSet":
        return self.take(self.weights > 0)

    def by_outcome(self, seed: int) -> "TrainingSet":
        """For a classifier that needs `labels`: a point once for each outcome that it may have had,
        weighted by that chance. Slight chances are sampled, which keeps the weights unbiased."""
        shares = self.chances * self.weights[:, None]
        kept = shares > MIN_SHARE * np.random.default_rng(seed).random(shares.shape)
        which, labels = np.nonzero(kept)
        weights = np.maximum(shares[kept], MIN_SHARE)
        return replace(self.take(which), chances=np.eye(self.classes)[labels], weights=weights)

    def with_drawn_outcomes(self, seed: int) -> "TrainingSet":
        """For a classifier that takes no weights: one outcome a point, drawn by its chances."""
        draws = np.random.default_rng(seed).random((2, len(self.points)))
        labels = (draws[0, :, None] > self.chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        drawn = replace(self, chances=np.eye(self.classes)[labels], weights=np.ones(len(labels)))
        return drawn.take(draws[1] * self.weights.max() < self.weights)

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
        shares: Floats = self.weights @ self.chances / self.weights.sum()
        return shares


class Trained(Protocol):
    """A fitted family. For a risk, its probabilities are a score that the curve head calibrates."""

    @property
    def encoder(self) -> Encoder: ...

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back out of the model."""

    def probabilities(self, inputs: dict[str, Array]) -> Floats:
        """(points, classes) from the encoder's output, by the library that trained the model."""

    def to_onnx(self) -> "ModelProto":
        """A graph from the encoder's output to OUTPUT, for any number of points."""


@runtime_checkable
class GivesHazards(Protocol):
    """A `Trained` that needs no curve head. Its graph gives `hazards` in place of OUTPUT."""

    def hazards(self, inputs: dict[str, Array]) -> Floats:
        """(points, transitions, bins) from the encoder's output."""
