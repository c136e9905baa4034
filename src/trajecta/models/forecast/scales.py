"""The scale on which each measure is forecast, and the limits of its instrument."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajecta.arrays import Floats
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import possible_range

WIDTHS = np.array([100, 4, 2, 1, 0.5, 0.25, 0.1])  # in SDs; the first leaves a measure as it is
MAX_VALUES = 2000  # enough to judge a skew
MAX_SCORE = 8.0  # SDs; a forecast far ahead stays finite
# An extreme value that this many people, and this share of the visits, have is a floor or ceiling.
MIN_PEOPLE_AT_LIMIT, MIN_SHARE_AT_LIMIT = 5, 0.02


@dataclass(frozen=True)
class Scales:
    """A value's score is asinh((value - anchor) / width), standardised. Fields are (measures,).

    That is a logarithm in a measure's long tail, which makes a laboratory value or a test with a
    ceiling about symmetric. It keeps order, so a score's quantiles are the value's.
    """

    anchor: Floats
    width: Floats
    mean: Floats
    sd: Floats
    floor: Floats
    ceiling: Floats

    @classmethod
    def fit(cls, histories: Histories) -> Self:
        described = []
        for name, column in zip(histories.measures, histories.values.T, strict=True):
            seen = ~np.isnan(column)
            values = column[seen].astype(np.float64)
            described.append(
                (*_least_skewed(values), *_limits(name, values, histories.person[seen]))
            )
        return cls(*np.array(described).T)

    def scores(self, values: Floats) -> Floats:
        """Of (..., measures) values."""
        return (np.arcsinh((values - self.anchor) / self.width) - self.mean) / self.sd

    def values(self, scores: Floats) -> Floats:
        """Of (..., measures) scores. They may lie beyond the floor or the ceiling."""
        return self.anchor + self.width * np.sinh(self.mean + self.sd * scores)


def _least_skewed(values: Floats) -> tuple[float, float, float, float]:
    values = values[:: len(values) // MAX_VALUES + 1]
    if values.min() == values.max():
        return values[0], abs(values[0]) or 1.0, 0.0, 1e-9
    has_high_tail = ((values - values.mean()) ** 3).sum() > 0
    anchor, widths = np.quantile(values, 0.02 if has_high_tail else 0.98), WIDTHS * values.std()
    scores = np.arcsinh((values - anchor) / widths[:, None])
    mean, sd = scores.mean(axis=1), scores.std(axis=1)
    centred = scores - mean[:, None]
    best = np.argmin(np.abs((centred * centred * centred).mean(axis=1)) / sd**3)
    return anchor, widths[best], mean[best], sd[best]


def _limits(name: str, values: Floats, person: Floats) -> tuple[float, float]:
    """A known instrument's own. For any other, they are where the values pile up."""
    if known := possible_range(name):
        return known

    def is_limit(extreme: float) -> bool:
        at = values == extreme
        return at.mean() >= MIN_SHARE_AT_LIMIT and len(set(person[at])) >= MIN_PEOPLE_AT_LIMIT

    lowest, highest = values.min(), values.max()
    floor = lowest if is_limit(lowest) else 0.0 if lowest >= 0 else -np.inf
    return floor, highest if is_limit(highest) else np.inf
