"""The latest known value of each measure, with age and the covariates."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.histories import Histories
from trajecta.features.imputation import fit_loadings, imputed
from trajecta.features.scaling import moments, standardised
from trajecta.features.visit_table import latest_inputs


@dataclass(frozen=True)
class LastVisitEncoder:
    kind: ClassVar[str] = "last_visit"
    measures: tuple[str, ...]
    mean: Floats
    sd: Floats
    loadings: Floats = field(default_factory=lambda: np.empty(0))  # none: the mean stands in

    @classmethod
    def fit(cls, histories: Histories, points: Ints) -> Self:
        latest = latest_inputs(histories, points)
        mean, sd = moments(latest)
        return cls(histories.measures, mean, sd, fit_loadings(standardised(latest, mean, sd)))

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        """`features` is (points, measures + 1 + covariates)."""
        latest = latest_inputs(histories.with_measures(self.measures), points)
        features = standardised(latest, self.mean, self.sd)
        return {"features": imputed(features, np.isnan(latest), self.loadings)}
