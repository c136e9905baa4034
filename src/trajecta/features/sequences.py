"""A history as a sequence of masked, time-stamped records, and the person's genotypes."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.histories import Histories, carry_forward
from trajecta.features.imputation import fit_loadings, imputed
from trajecta.features.scaling import moments, standardised
from trajecta.features.visit_table import allele_counts, sample_around, visit_table

YEARS_PER_UNIT = 5.0  # of a time stamp
SLOPE_DAMPING = 1.0  # years squared: visits close together say little about a slope


@dataclass(frozen=True)
class SequenceEncoder:
    """Gives `records` (people, steps, features) and, with SNPs, `genotypes`; and for each point
    its `owner` among the people and its `lengths`, so that one pass serves all a person's points.

    A record holds, in order: the standardised measures, 0 where missing; a 1 for each that is
    missing; with `slopes`, each one's slope over the visits so far; then the context, which is
    the time since the first visit, age and the covariates. Steps beyond the last are all 0.
    """

    kind: ClassVar[str] = "sequence"

    measures: tuple[str, ...]
    snps: tuple[str, ...]
    slopes: bool
    mean: Floats  # (measures + 1 + covariates,)
    sd: Floats  # likewise
    slope_sd: Floats  # (measures,)
    shared: bool = False  # a graph of bundle format 1 takes one sequence a point, and no `owner`
    loadings: Floats = field(default_factory=lambda: np.empty(0))  # none: nothing is estimated

    @classmethod
    def fit(
        cls, histories: Histories, points: Ints, *, snps: bool, slopes: bool, estimate: bool = False
    ) -> Self:
        sample, rows = sample_around(histories, points)
        table, count = visit_table(sample), len(sample.measures)
        mean, sd = np.array(moments(table), dtype=np.float32)
        # Taken at the points, so that an unknown diagnosis becomes the one that is at risk.
        mean[count:] = moments(table[rows, count:])[0]
        names = sample.genotypes.snps if snps and sample.genotypes else ()
        slope_sd = moments(_slopes(sample))[1].astype(np.float32)
        encoder = cls(sample.measures, names, slopes, mean, sd, slope_sd, shared=True)
        if not estimate:
            return encoder
        latest, _ = encoder._latest(sample, encoder.records(sample))
        return replace(encoder, loadings=fit_loadings(latest[rows]))

    @property
    def context_size(self) -> int:
        return len(self.mean) - len(self.measures) + 1

    @property
    def record_size(self) -> int:
        return (2 + self.slopes) * len(self.measures) + self.context_size

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        if self.shared:
            cut, rows = histories.around(points)
        else:
            cut = histories.up_to(points)
            rows = cut.latest
        owner = cut.person[rows]
        inputs: dict[str, Array] = {
            "records": padded(self._with_estimates(cut), cut.offsets[:-1], np.diff(cut.offsets)),
            "lengths": rows + 1 - cut.offsets[owner],
        }
        if self.shared:
            inputs["owner"] = owner
        if self.snps:
            inputs["genotypes"] = allele_counts(cut, cut.latest, self.snps)
        return inputs

    def records(self, histories: Histories) -> Floats:
        """(visits, features) every visit's record."""
        histories, count = histories.with_measures(self.measures), len(self.measures)
        table = standardised(visit_table(histories), self.mean, self.sd)
        parts = [table[:, :count], np.isnan(histories.values)]
        if self.slopes:
            parts.append(standardised(_slopes(histories), np.zeros(1, np.float32), self.slope_sd))
        parts += [_years(histories) / YEARS_PER_UNIT, table[:, count:]]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _with_estimates(self, histories: Histories) -> Floats:
        """`records` in which a measure that the person has not yet had is estimated and unmasked.

        A network has seen too few people who lack many measures to learn what their masks mean.
        """
        records, count = self.records(histories), len(self.measures)
        masks = records[:, count : 2 * count]
        if not (self.loadings.size and masks[histories.offsets[:-1]].any()):
            return records
        latest, unknown = self._latest(histories, records)
        estimates = imputed(latest, unknown, self.loadings)
        np.copyto(records[:, :count], estimates[:, :count], where=unknown[:, :count])
        records[:, 2 * count :] = estimates[:, count:]
        masks[unknown[:, :count]] = 0
        return records

    def _latest(self, histories: Histories, records: Floats) -> tuple[Floats, Mask]:
        """Records with the latest values and no masks, and their cells of measures never had."""
        count = len(self.measures)
        values = np.where(records[:, count : 2 * count], np.float32("nan"), records[:, :count])
        values = carry_forward(values, histories.offsets)
        context = np.zeros((len(records), self.context_size), dtype=bool)
        unknown = np.hstack([np.tile(np.isnan(values), 1 + self.slopes), context])
        return np.hstack([np.nan_to_num(values), records[:, 2 * count :]]), unknown


def padded(records: Floats, starts: Ints, lengths: Ints) -> Floats:
    """(sequences, steps, features) the runs of rows that begin at `starts`, filled out with 0."""
    steps = np.arange(lengths.max())
    real = steps < lengths[:, None]
    sequences = np.zeros((*real.shape, records.shape[1]), dtype=np.float32)
    sequences[real] = records[(starts[:, None] + steps)[real]]
    return sequences


def _years(histories: Histories) -> Floats:
    """(visits, 1) since the person's first visit."""
    years = histories.age - histories.age[histories.offsets[histories.person]]
    return years.astype(np.float32)[:, None]


def _slopes(histories: Histories) -> Floats:
    """(visits, measures) the damped least-squares slope through each visit and those before it."""
    years, observed = _years(histories), ~np.isnan(histories.values)
    values = np.where(observed, histories.values, 0)
    slopes, lengths = np.empty_like(values), np.diff(histories.offsets)
    starts = histories.offsets[np.argsort(-lengths)]  # so those with a further visit come first
    sums = np.zeros((5, len(starts), values.shape[1]), dtype=np.float32)
    # Welford's updates: plain sums of squares lose a slope's digits in float32.
    for step in range(lengths.max()):
        rows = starts[: (lengths > step).sum()] + step
        count, mean_year, mean_value, squares, products = sums[:, : len(rows)]
        seen, year, value = observed[rows].astype(np.float32), years[rows], values[rows]
        count += seen
        share = seen / np.maximum(count, 1)
        ahead = (year - mean_year) * seen
        mean_year += share * ahead
        mean_value += share * (value - mean_value)
        squares += ahead * (year - mean_year)
        products += ahead * (value - mean_value)
        slopes[rows] = products / (squares + SLOPE_DAMPING)
    return slopes
