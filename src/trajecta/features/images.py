"""A history as a grey-scale image: a row for each measure, with time running left to right."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.histories import Histories
from trajecta.features.imputation import fit_loadings, imputed
from trajecta.features.scaling import moments, standardised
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
    typical: Floats  # (rows,) stands in for what was never measured in a person,
    sd: Floats = field(default_factory=lambda: np.empty(0))  # and with these, it is estimated
    loadings: Floats = field(default_factory=lambda: np.empty(0))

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
        latest = _filled(table, sample, rows[:, None], rows)[:, 0]
        typical, sd = moments(latest)
        scales = np.array([minimum, _reciprocal(spread), typical, sd], "f4")
        encoder = cls(measures, columns, *scales)
        return replace(encoder, loadings=fit_loadings(standardised(latest, typical, sd)))

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        return {"image": self.draw(histories, points)}

    def draw(self, histories: Histories, points: Ints | None = None) -> Floats:
        """(points, rows, columns) the history up to each point, stretched to the image's width.

        The points are by default each person's last visit.
        """
        points = histories.latest if points is None else points
        first = histories.offsets[histories.person[points]]
        steps, share = self.column_sources(points - first)
        table = visit_table(histories.with_measures(self.measures))
        cells = _filled(table, histories, first[:, None] + steps, points)
        np.copyto(cells, self._estimates(cells[:, -1])[..., None, :], where=np.isnan(cells))
        left, right = np.split(((cells - self.minimum) * self.gain).clip(0, 1), 2, axis=1)
        return np.ascontiguousarray((left + share[..., None] * (right - left)).transpose(0, 2, 1))

    def _estimates(self, latest: Floats) -> Floats:
        """For the rows that were never measured, from the `latest` values, (points, rows)."""
        if not self.loadings.size:
            return self.typical
        scores = standardised(latest, self.typical, self.sd)
        scores = imputed(scores, np.isnan(latest), self.loadings)
        return self.typical + np.nan_to_num(self.sd, posinf=0) * scores

    def column_sources(self, last: Ints) -> tuple[Ints, Floats]:
        """For histories whose visits are numbered 0 to `last`: (points, 2 x columns) the visit
        before each column and then the one after, and (points, columns) the share of the latter."""
        step, part = np.divmod(last[:, None] * np.arange(self.columns), self.columns - 1)
        steps = np.hstack([step, np.minimum(step + 1, last[:, None])])
        return steps, (part / (self.columns - 1)).astype(np.float32)


def _filled(table: Floats, histories: Histories, rows: Ints, points: Ints) -> Floats:
    """`table[rows]`, with rows (points, any), and gaps filled from the visits up to each point:
    linearly in age between the person's values, and level beyond them."""
    cells, missing = table[rows], np.isnan(table)
    gaps = np.nonzero(np.isnan(cells))
    if not len(column := gaps[2]):
        return cells
    row, numbers = rows[gaps[:2]], np.arange(len(table), dtype=np.int32)[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, numbers))[row, column]
    after = np.minimum.accumulate(np.where(missing, len(table), numbers)[::-1])[::-1][row, column]
    has_before = before >= histories.offsets[histories.person[row]]
    has_after = after <= points[gaps[0]]
    before = np.where(has_before, before, np.where(has_after, after, row))
    after = np.where(has_after, after, before)
    age = histories.age
    share = (age[row] - age[before]) * _reciprocal(age[after] - age[before])
    start = table[before, column]
    cells[gaps] = start + share * (table[after, column] - start)
    return cells


def _reciprocal(spread: Floats) -> Floats:
    """0 where the spread is 0, so that a row which never varied in training is ignored."""
    inverse: Floats = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    return inverse
