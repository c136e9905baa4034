"""Prediction points, and what became of the person after each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.outcomes import Outcomes

UNLABELLED = -1
CONVERSION_CLASSES = ("not converted", "converted")


@dataclass(frozen=True)
class Points:
    """Visits at which a prediction is made, in order. Arrays have one leading entry a point.

    `chances` is what models learn from and are scored on. For a risk it starts as what was seen,
    and a `Completion` fills in the rest.
    """

    rows: Ints  # into the cohort's visits
    person: Ints
    label: Ints  # the class seen at the horizon, or UNLABELLED
    chances: Floats  # (points, classes) the chance of each class, given all that was seen
    weights: Floats  # 0 where nothing is known
    horizon: float
    classes: tuple[str, ...]
    outcomes: Outcomes | None = None  # for a risk

    @classmethod
    def labelled(
        cls, rows: Ints, person: Ints, label: Ints, horizon: float, classes: tuple[str, ...]
    ) -> Self:
        """Points whose class is either certain or unknown."""
        chances = (label[:, None] == range(len(classes))).astype(np.float64)
        return cls(rows, person, label, chances, chances.sum(axis=1), horizon, classes)

    @classmethod
    def followed(cls, rows: Ints, person: Ints, outcomes: Outcomes, horizon: float) -> Self:
        """Points of a risk, labelled where the state at the horizon was seen."""
        died = outcomes.died & ~outcomes.seen_ill & (outcomes.end <= horizon)
        seen = [outcomes.ill <= horizon, (outcomes.well >= horizon) | died]
        label = np.select(seen, [1, 0], UNLABELLED)
        return replace(
            cls.labelled(rows, person, label, horizon, CONVERSION_CLASSES), outcomes=outcomes
        )

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Mask | Ints) -> Self:
        columns = ("rows", "person", "label", "chances", "weights")
        return replace(
            self,
            outcomes=self.outcomes and self.outcomes.take(which),
            **{name: getattr(self, name)[which] for name in columns},
        )

    def last_of_each_person(self) -> Self:
        return self.take(np.diff(self.person, append=-1) != 0)

    @cached_property
    def evidence(self) -> Ints:
        """The class that each point is evidence of, for counting events and balancing folds.

        It is `label`, but a diagnosis counts as a conversion if its interval opens before the
        horizon.
        """
        if not self.outcomes:
            return self.label
        return np.where(self.outcomes.seen_ill & (self.outcomes.well < self.horizon), 1, self.label)

    @property
    def died_first(self) -> Mask:
        """Whether the person died within the horizon without a diagnosis."""
        if not self.outcomes:
            return np.zeros(len(self), dtype=bool)
        died: Mask = self.outcomes.died & (self.label == 0) & (self.outcomes.well < self.horizon)
        return died
