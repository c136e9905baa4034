"""What every model sees first: volumes at a common head size, and scanner offsets removed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Mask
from trajecta.cohort.histories import DEMOGRAPHICS, Histories, carry_forward
from trajecta.cohort.measures import is_volume
from trajecta.errors import UserError
from trajecta.features.scanners import scanner_factors

HEAD_SIZE = "icv"
MIN_VALUES = 10


@dataclass(frozen=True)
class Preparation:
    measures: tuple[str, ...]
    covariates: tuple[str, ...]
    typical_head_size: float  # NaN where the training data has none
    scanners: tuple[str, ...]
    scanner_factors: Floats  # (scanners, measures)

    @classmethod
    def fit(cls, histories: Histories, unread: tuple[str, ...] = ()) -> Self:
        """From training people. Measures and categories that they hardly have are left out, as
        are the `unread` covariates."""
        counts = dict(zip(histories.measures, (~np.isnan(histories.values)).sum(0), strict=True))
        measures = tuple(name for name, count in counts.items() if count >= MIN_VALUES)
        common = np.count_nonzero(np.nan_to_num(histories.covariates[histories.latest]), axis=0)
        covariates = tuple(
            name
            for name, count in zip(histories.covariate_names, common, strict=True)
            if name not in unread and (name in DEMOGRAPHICS or count >= MIN_VALUES)
        )
        if not measures and covariates == DEMOGRAPHICS:
            raise UserError(
                f"No measure has {MIN_VALUES} values among the training people at risk. "
                "`trajecta check` shows which columns were taken as measures."
            )
        head_size = np.nan
        if HEAD_SIZE in measures:
            head_size = float(np.nanmedian(histories.with_measures((HEAD_SIZE,)).values))
        unadjusted = cls(measures, covariates, head_size, (), np.ones((0, len(measures))))
        scanners, factors = scanner_factors(unadjusted.apply(histories))
        return replace(unadjusted, scanners=scanners, scanner_factors=factors)

    def restricted_to(self, wanted: set[str]) -> Self:
        """Just what is needed to prepare the `wanted` measures."""
        if any(map(is_volume, wanted)):
            wanted = wanted | {HEAD_SIZE}
        kept = [name in wanted for name in self.measures]
        measures = tuple(name for name in self.measures if name in wanted)
        return replace(self, measures=measures, scanner_factors=self.scanner_factors[:, kept])

    def apply(self, histories: Histories) -> Histories:
        histories = histories.with_measures(self.measures).with_covariates(self.covariates)
        values = np.divide(histories.values, self.divisors(histories), dtype=np.float32)
        return replace(histories, values=values)

    def divisors(self, histories: Histories) -> Floats:
        """(visits, measures) each value as recorded over the value as prepared."""
        unseen = len(self.scanners)
        divisors = self._factors[
            [self._scanner_rows.get(name, unseen) for name in histories.scanner]
        ]
        if HEAD_SIZE in self.measures:
            recorded = histories.with_measures(self.measures).values
            measured = recorded[:, self.measures.index(HEAD_SIZE), None]
            head = carry_forward(measured, histories.offsets) / self.typical_head_size
            np.multiply(divisors, head, out=divisors, where=self._is_volume & (head > 0))
        return divisors

    @cached_property
    def _scanner_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.scanners)}

    @cached_property
    def _factors(self) -> Floats:
        return np.vstack([self.scanner_factors, np.ones(len(self.measures))]).astype(np.float32)

    @cached_property
    def _is_volume(self) -> Mask:
        return np.array([is_volume(name) for name in self.measures], dtype=bool)
