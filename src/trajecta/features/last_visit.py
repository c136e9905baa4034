"""The latest known value of each measure, with age and the covariates."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.histories import Histories, carry_forward
from trajecta.features.scaling import moments, standardised


@dataclass(frozen=True)
class LastVisitEncoder:
    kind: ClassVar[str] = "last_visit"
    measures: tuple[str, ...]
    mean: Floats
    sd: Floats

    @classmethod
    def fit(cls, histories: Histories, points: Ints) -> Self:
        return cls(histories.measures, *moments(_latest(histories, points)))

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        """`features` is (points, measures + 1 + covariates)."""
        latest = _latest(histories.with_measures(self.measures), points)
        return {"features": standardised(latest, self.mean, self.sd)}


def _latest(histories: Histories, points: Ints) -> Floats:
    values = carry_forward(histories.values, histories.offsets)[points]
    return np.hstack([values, histories.age[points, None], histories.covariates[points]])
