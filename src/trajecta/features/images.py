"""A history as a grey-scale image: a row for each measure, with time running left to right."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.histories import Histories
from trajecta.features.scaling import moments
from trajecta.features.visit_table import sample_around, visit_table

ROBUST_MAXIMUM = 0.975


@dataclass(frozen=True)
class ImageEncoder:
    """Gives `image`, (points, rows, columns) in [0, 1]. Rows are measures, age and covariates."""

    kind: ClassVar[str] = "image"

    measures: tuple[str, ...]
    columns: int
    minimum: Floats  # (rows,)
    gain: Floats  # (rows,) 1 / (robust maximum - minimum)
    typical: Floats  # (rows,) stands in for what was never measured in a person

    @classmethod
    def fit(
        cls, histories: Histories, points: Ints, measures: tuple[str, ...], columns: int
    ) -> Self:
        sample, rows = sample_around(histories, points)
        table = visit_table(sample.with_measures(measures))
        table[0, np.isnan(table).all(axis=0)] = 0
        minimum, robust, maximum = np.nanquantile(table, [0, ROBUST_MAXIMUM, 1], axis=0)
        # A rare indicator has its robust maximum at its minimum, and would vanish.
        spread = np.where(robust > minimum, robust, maximum) - minimum
        # Taken at the points, so that an unknown diagnosis becomes the one that is at risk.
        typical = moments(_fill_gaps(table, sample)[rows])[0]
        return cls(measures, columns, *np.array([minimum, _reciprocal(spread), typical], "f4"))

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        return {"image": self.draw(histories.up_to(points))}

    def draw(self, histories: Histories) -> Floats:
        """(people, rows, columns) each person's whole history, stretched to the image's width."""
        table = _fill_gaps(visit_table(histories.with_measures(self.measures)), histories)
        np.copyto(table, self.typical, where=np.isnan(table))
        table = ((table - self.minimum) * self.gain).clip(0, 1)
        first, last = histories.offsets[:-1, None], histories.latest[:, None]
        step, part = np.divmod((last - first) * np.arange(self.columns), self.columns - 1)
        left, right = table[first + step], table[np.minimum(first + step + 1, last)]
        share = (part / (self.columns - 1)).astype(np.float32)[:, :, None]
        return np.ascontiguousarray((left + share * (right - left)).transpose(0, 2, 1))


def _fill_gaps(table: Floats, histories: Histories) -> Floats:
    """Fill NaNs in place: linearly in age between a person's values, and level beyond them."""
    missing = np.isnan(table)
    row, column = np.divmod(np.flatnonzero(missing), table.shape[1])
    if not len(row):
        return table
    rows = np.arange(len(table), dtype=np.int32)[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, rows))[row, column]
    after = np.minimum.accumulate(np.where(missing, len(table), rows)[::-1])[::-1][row, column]
    person = histories.person[row]
    has_before, has_after = before >= histories.offsets[person], after <= histories.latest[person]
    before = np.where(has_before, before, np.where(has_after, after, row))
    after = np.where(has_after, after, before)
    age = histories.age
    share = (age[row] - age[before]) * _reciprocal(age[after] - age[before])
    start = table[before, column]
    table[row, column] = start + share * (table[after, column] - start)
    return table


def _reciprocal(spread: Floats) -> Floats:
    """0 where the spread is 0, so that a row which never varied in training is ignored."""
    inverse: Floats = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    return inverse
