"""The units and ranges that a model was trained on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Mask
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import is_imaging, possible_range
from trajecta.errors import UserError

PERSONAL = ("age", "education", "apoe4")
MAX_LISTED = 10


class ImpossibleInputError(UserError):
    """Values that an instrument cannot give, or that are in other units than the model's."""


@dataclass(frozen=True)
class InputRanges:
    """One column for each of `names`: PERSONAL, then the measures, as recorded."""

    names: tuple[str, ...]
    usual: Floats  # (2, names); outside it a value is flagged
    possible: Floats  # (2, names); outside it a value is refused
    smallest: Floats  # a positive value under this is in other units, and refused
    mean: Floats
    sd: Floats

    @classmethod
    def fit(cls, histories: Histories) -> Self:
        names = PERSONAL + histories.measures
        columns = zip(names, input_table(histories).T, strict=True)
        summary = np.array([_summary(name, values) for name, values in columns]).T
        return cls(names, summary[:2], summary[2:4], *summary[4:])

    def restricted_to(self, measures: tuple[str, ...]) -> Self:
        names = PERSONAL + measures
        kept = [self.names.index(name) for name in names]
        arrays = {field.name: getattr(self, field.name)[..., kept] for field in fields(self)[1:]}
        return replace(self, names=names, **arrays)

    def unusual(self, table: Floats) -> Mask:
        outside: Mask = (table < self.usual[0]) | (table > self.usual[1])
        return outside

    def require_possible(self, parts: Iterable[tuple[Floats, Histories]]) -> None:
        """Refuse impossible values in any part of the input: an `input_table` and its people."""
        counts, examples = np.zeros(len(self.names), dtype=np.int64), {}
        for table, histories in parts:
            impossible = (table < self.possible[0]) | (table > self.possible[1])
            impossible |= (table > 0) & (table < self.smallest)
            for column in np.flatnonzero(impossible.any(axis=0)) if impossible.any() else ():
                rows = np.flatnonzero(impossible[:, column])
                if not counts[column]:
                    subject = histories.subjects[histories.person[rows[0]]]
                    value, age = table[rows[0], column], histories.age[rows[0]]
                    examples[column] = f"{value:g} for subject {subject} at age {age:g}"
                counts[column] += len(rows)
        if not (columns := sorted(examples)):
            return
        problems = []
        for column in columns[:MAX_LISTED]:
            low, high = self.usual[:, column]
            problems.append(
                f"{self.names[column]} is {examples[column]} ({counts[column]} such values in "
                f"all), but the model was trained on about {low:.4g} to {high:.4g}."
            )
        if len(columns) > MAX_LISTED:
            problems.append(f"So it is with {len(columns) - MAX_LISTED} more measures.")
        advice = "Check the units, and leave missing values empty. Nothing was scored."
        raise ImpossibleInputError("\n".join([*problems, advice]))


def numeric_inputs(
    histories: Histories, measures: tuple[str, ...], covariates: Mapping[str, str]
) -> Histories:
    """With `measures`, and then those of the study's `covariates` that are numbers, as measures."""
    histories = histories.with_measures(measures)
    if not (numbers := tuple(name for name, kind in covariates.items() if kind == "number")):
        return histories
    values = np.hstack([histories.values, histories.with_covariates(numbers).covariates])
    return replace(histories, measures=measures + numbers, values=values)


def input_table(histories: Histories) -> Floats:
    """(visits, PERSONAL + measures)."""
    personal = histories.age[:, None], histories.covariates[:, 1:3]
    return np.concatenate([*personal, histories.values], axis=1, dtype=np.float32)


def _summary(name: str, values: Floats) -> tuple[float, ...]:
    values = values[~np.isnan(values)].astype(np.float64)
    lowest, highest = possible_range(name) or (-np.inf, np.inf)
    if not len(values):
        return lowest, highest, lowest, highest, 0, np.nan, np.nan
    if name == "education" and values.max() <= 1:  # a diploma, so a number of years is a mistake
        highest = 1.0
    low, high = np.quantile(values, [0.001, 0.999])
    margin, smallest = 0.1 * (high - low), 0.0
    if np.isinf(highest) and high > low:
        # With no fixed scale to go by, other units show as a value many times too large or small.
        reach = 100 * np.ptp(values)
        lowest, highest = max(lowest, low - reach), high + reach
        if values.min() > 0:
            times = max(5 if is_imaging(name) else 100, values.max() / values.min())
            smallest, highest = low / times, high * times
            if not is_imaging(name):  # a score may really fall to nearly nothing
                smallest = min(smallest, high / 1000)
    usual = max(low - margin, smallest or lowest), min(high + margin, highest)
    return *usual, lowest, highest, smallest, values.mean(), values.std()
