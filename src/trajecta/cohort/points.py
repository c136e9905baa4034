"""Prediction points, and what became of the person after each."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.censoring import censoring_weights

UNLABELLED = -1


class Status(IntEnum):
    """What ended the follow-up after a point."""

    CENSORED = 0
    CONVERTED = 1
    DIED = 2


@dataclass(frozen=True)
class Points:
    """Visits at which a prediction is made. Every array is (points,)."""

    rows: Ints  # into the cohort's visits
    person: Ints
    label: Ints  # an index into `classes`, or UNLABELLED where the outcome is not known
    time: Floats  # years from the visit until `status`, which may be beyond the horizon
    status: Ints
    horizon: float
    classes: tuple[str, ...]
    censorable: bool  # whether unlabelled points are made up for by weighting

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Mask | Ints) -> "Points":
        """A subset, whose weights are estimated afresh from that subset alone."""
        columns: list[Array] = [self.rows, self.person, self.label, self.time, self.status]
        rows, person, label, time, status = (column[which] for column in columns)
        return Points(
            rows, person, label, time, status, self.horizon, self.classes, self.censorable
        )

    @cached_property
    def weights(self) -> Floats:
        """Inverse-probability-of-censoring weights; 0 for an unlabelled point."""
        if not self.censorable:
            return np.where(self.label == UNLABELLED, 0.0, 1.0)
        return censoring_weights(self.time, self.status == Status.CENSORED, self.horizon)
