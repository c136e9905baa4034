"""What every model sees first: a common head size, no scanner offsets, and derived measures."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Mask
from trajecta.cohort.formulas import derived_values, parse_formula
from trajecta.cohort.histories import DEMOGRAPHICS, Histories, carry_forward
from trajecta.cohort.measures import is_volume
from trajecta.errors import UserError
from trajecta.features.scanners import scanner_factors

HEAD_SIZE = "icv"
MIN_VALUES = 10


@dataclass(frozen=True)
class Preparation:
    measures: tuple[str, ...]  # the recorded ones, then the derived
    covariates: tuple[str, ...]
    typical_head_size: float  # NaN where the training data has none
    scanners: tuple[str, ...]
    scanner_factors: Floats  # (scanners, measures)
    formulas: tuple[str, ...] = ()  # of the derived measures

    @classmethod
    def fit(
        cls,
        histories: Histories,
        unread: tuple[str, ...] = (),
        derived: dict[str, str] | None = None,
    ) -> Self:
        """From training people. Measures and categories that they hardly have are left out, as
        are the `unread` covariates. `derived` holds formulas by name."""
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
        recorded = replace(unadjusted, scanners=scanners, scanner_factors=factors)
        known = {*measures, *covariates, "age"}
        derived = {
            name: text
            for name, text in (derived or {}).items()
            if parse_formula(text).names <= known
            and np.isfinite(derived_values([text], histories)[0]).sum() >= MIN_VALUES
        }
        return replace(
            recorded,
            measures=(*measures, *derived),
            scanner_factors=np.hstack([factors, np.ones((len(scanners), len(derived)))]),
            formulas=tuple(derived.values()),
        )

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The measures that are read from the visits."""
        return self.measures[: len(self.measures) - len(self.formulas)]

    @cached_property
    def derived(self) -> dict[str, str]:
        """The other measures' formulas, by name."""
        return dict(zip(self.measures[len(self.inputs) :], self.formulas, strict=True))

    def sources(self, measure: str) -> set[str]:
        """The `inputs` from which a derived measure is computed."""
        return set(self.inputs) & parse_formula(self.derived[measure]).names

    def restricted_to(self, wanted: set[str]) -> Self:
        """Just the inputs that the `wanted` measures need, and whatever is derived from those."""
        wanted = wanted.union(*map(self.sources, wanted & self.derived.keys()))
        if any(map(is_volume, wanted - self.derived.keys())):
            wanted |= {HEAD_SIZE}
        derived = {name: own for name, own in self.derived.items() if self.sources(name) <= wanted}
        wanted |= derived.keys()
        kept = [name in wanted for name in self.measures]
        measures = tuple(name for name in self.measures if name in wanted)
        factors, formulas = self.scanner_factors[:, kept], tuple(derived.values())
        return replace(self, measures=measures, scanner_factors=factors, formulas=formulas)

    def apply(self, histories: Histories) -> Histories:
        histories = histories.with_measures(self.measures).with_covariates(self.covariates)
        values = np.divide(histories.values, self.divisors(histories), dtype=np.float32)
        if self.formulas:
            values[:, len(self.inputs) :] = self.derive(histories)[0]
        return replace(histories, values=values)

    def derive(self, histories: Histories) -> tuple[Floats, Mask]:
        """(visits, derived measures) their values, and where they are undefined.

        Formulas read values in the recorded units and at the person's own head size, less any
        scanner's offset.
        """
        histories = histories.with_measures(self.measures).with_covariates(self.covariates)
        offsets = self._scanner_offsets(histories)
        if HEAD_SIZE in self.measures:  # a volume's offset was measured relative to head size
            offsets[:, self._is_volume] *= offsets[:, [self.measures.index(HEAD_SIZE)]]
        values = np.divide(histories.values, offsets, dtype=np.float32)
        return derived_values(self.formulas, replace(histories, values=values))

    def divisors(self, histories: Histories) -> Floats:
        """(visits, measures) each value as recorded over the value as prepared."""
        divisors = self._scanner_offsets(histories)
        if HEAD_SIZE in self.measures:
            recorded = histories.with_measures(self.measures).values
            measured = recorded[:, self.measures.index(HEAD_SIZE), None]
            head = carry_forward(measured, histories.offsets) / self.typical_head_size
            np.multiply(divisors, head, out=divisors, where=self._is_volume & (head > 0))
        return divisors

    def _scanner_offsets(self, histories: Histories) -> Floats:
        unseen = len(self.scanners)
        return self._factors[[self._scanner_rows.get(name, unseen) for name in histories.scanner]]

    @cached_property
    def _scanner_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.scanners)}

    @cached_property
    def _factors(self) -> Floats:
        return np.vstack([self.scanner_factors, np.ones(len(self.measures))]).astype(np.float32)

    @cached_property
    def _is_volume(self) -> Mask:
        return np.array([*map(is_volume, self.inputs), *[False] * len(self.formulas)], dtype=bool)
