"""Forecasts set against what later visits recorded, beside the last value carried forward."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.histories import Histories, carry_forward
from trajecta.inference.forecast import LEVEL, ForecastModel
from trajecta.models.forecast.pairs import visit_pairs

MAX_PAIRS = 20_000


@dataclass(frozen=True)
class Errors:
    """Of one measure. Errors are mean absolute ones, in the measure's units."""

    people: int
    error: float
    carried_error: float  # of the last value carried forward
    coverage: float
    verdict: str  # "better", "worse" or "unproven", than carrying the last value forward


@dataclass(frozen=True)
class LaterVisits:
    """Pairs of a visit and a later one. The arrays from `value` on are (pairs, measures)."""

    measures: tuple[str, ...]
    earlier: Ints  # rows
    person: Ints
    years: Floats
    value: Floats
    low: Floats
    high: Floats
    carried: Floats
    recorded: Floats

    @classmethod
    def of(cls, model: ForecastModel, histories: Histories, level: float = LEVEL) -> Self:
        """Each later visit, forecast from each earlier one. Beyond MAX_PAIRS, a sample of them."""
        earlier, later = visit_pairs(histories, MAX_PAIRS, np.random.default_rng(0))
        names, years = model.forecast_measures, histories.age[later] - histories.age[earlier]
        value, low, high = model.quantiles(histories, earlier, years[:, None], names, level)[
            :, :, 0
        ]
        recorded = histories.with_measures(names).values
        carried = carry_forward(recorded, histories.offsets)[earlier]
        person = histories.person[earlier]
        return cls(names, earlier, person, years, value, low, high, carried, recorded[later])

    def errors(self, measure: str, among: Mask | bool = True) -> Errors | None:
        """Over the pairs `among` that have a value to carry and one to compare with, if any.

        The verdict is from a 95% interval for the difference, with people as the units.
        """
        column = self.measures.index(measure)
        rows = np.flatnonzero(among & ~np.isnan(self.carried[:, column] + self.recorded[:, column]))
        if not len(rows):
            return None
        recorded = self.recorded[rows, column]
        ours, theirs = (np.abs(own[rows, column] - recorded) for own in (self.value, self.carried))
        gain, person = (theirs - ours).astype(np.float64), self.person[rows]
        margin = 1.96 * np.linalg.norm(np.bincount(person, gain - gain.mean()))
        verdict = (
            "better" if gain.sum() > margin else "worse" if gain.sum() < -margin else "unproven"
        )
        covered = (self.low[rows, column] <= recorded) & (recorded <= self.high[rows, column])
        people = int(np.count_nonzero(np.bincount(person)))
        return Errors(
            people, float(ours.mean()), float(theirs.mean()), float(covered.mean()), verdict
        )
