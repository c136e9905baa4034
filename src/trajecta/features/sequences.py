"""A history as a sequence of masked, time-stamped records, and the person's genotypes."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.genotypes import MISSING
from trajecta.cohort.histories import Histories
from trajecta.features.scaling import moments, standardised
from trajecta.features.visit_table import sample_around, visit_table

YEARS_PER_UNIT = 5.0  # of a time stamp
SLOPE_DAMPING = 1.0  # years squared: visits close together say little about a slope


@dataclass(frozen=True)
class SequenceEncoder:
    """Gives `records` (points, steps, features), `lengths` and, with SNPs, `genotypes`.

    A record holds, in order: the standardised measures, 0 where missing; a 1 for each that is
    missing; with `slopes`, each one's slope over the visits so far; then the context, which is
    the time since the first visit, age and the covariates. Steps beyond `lengths` are all 0.
    """

    kind: ClassVar[str] = "sequence"

    measures: tuple[str, ...]
    snps: tuple[str, ...]
    slopes: bool
    mean: Floats  # (measures + 1 + covariates,)
    sd: Floats  # likewise
    slope_sd: Floats  # (measures,)

    @classmethod
    def fit(cls, histories: Histories, points: Ints, *, snps: bool, slopes: bool) -> Self:
        sample, rows = sample_around(histories, points)
        table, count = visit_table(sample), len(sample.measures)
        mean, sd = np.array(moments(table), dtype=np.float32)
        # Taken at the points, so that an unknown diagnosis becomes the one that is at risk.
        mean[count:] = moments(table[rows, count:])[0]
        names = sample.genotypes.snps if snps and sample.genotypes else ()
        unscaled = cls(sample.measures, names, slopes, mean, sd, np.ones(count))
        values, observed, years, real = unscaled._padded(sample, sample.latest)
        found = _slopes(values[..., :count], observed[..., :count], years)[real]
        return replace(unscaled, slope_sd=moments(found)[1].astype(np.float32))

    @property
    def context_size(self) -> int:
        return len(self.mean) - len(self.measures) + 1

    @property
    def record_size(self) -> int:
        return (2 + self.slopes) * len(self.measures) + self.context_size

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        values, observed, years, real = self._padded(histories, points)
        count = len(self.measures)
        parts = [values[..., :count], ~observed[..., :count]]
        if self.slopes:
            slopes = _slopes(values[..., :count], observed[..., :count], years)
            parts.append(standardised(slopes, np.zeros(1, np.float32), self.slope_sd))
        parts += [years / YEARS_PER_UNIT, values[..., count:]]
        records = np.concatenate(parts, axis=2, dtype=np.float32)
        records[~real] = 0
        inputs = {"records": records, "lengths": real.sum(axis=1)}
        if self.snps:
            inputs["genotypes"] = self._genotypes(histories, points)
        return inputs

    def _padded(self, histories: Histories, points: Ints) -> tuple[Floats, Mask, Floats, Mask]:
        """Each (points, steps, ...): values, which were observed, years since the first visit,
        and which steps are visits. Padding repeats the last visit.
        """
        cut = histories.up_to(points).with_measures(self.measures)
        table = visit_table(cut)
        table, observed = standardised(table, self.mean, self.sd), ~np.isnan(table)
        first, last = cut.offsets[:-1, None], cut.latest[:, None]
        steps = first + np.arange((last - first).max(initial=0) + 1)
        rows = np.minimum(steps, last)
        years = (cut.age[rows] - cut.age[first]).astype(np.float32)[:, :, None]
        return table[rows], observed[rows], years, steps <= last

    def _genotypes(self, histories: Histories, points: Ints) -> Ints:
        if histories.genotypes is None:
            return np.full((len(points), len(self.snps)), MISSING, dtype=np.int8)
        theirs = histories.genotypes.counts[histories.person[points]]
        return replace(histories.genotypes, counts=theirs).aligned(self.snps).counts


def _slopes(values: Floats, observed: Mask, years: Floats) -> Floats:
    """(points, steps, measures) the damped least-squares slope through each step's past."""
    slopes = np.empty_like(values)
    count, mean_year, mean_value, squares, products = np.zeros((5, *values[:, 0].shape), "f4")
    # Welford's updates: plain sums of squares lose a slope's digits in float32.
    for step in range(values.shape[1]):
        seen, year, value = observed[:, step].astype(np.float32), years[:, step], values[:, step]
        count += seen
        share = seen / np.maximum(count, 1)
        ahead = (year - mean_year) * seen
        mean_year += share * ahead
        mean_value += share * (value - mean_value)
        squares += ahead * (year - mean_year)
        products += ahead * (value - mean_value)
        slopes[:, step] = products / (squares + SLOPE_DAMPING)
    return slopes
