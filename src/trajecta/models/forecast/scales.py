"""The scale on which each measure is forecast, and the limits of its instrument."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import possible_range

WIDTHS = np.array([100, 4, 2, 1, 0.5, 0.25, 0.1])  # in SDs; the first leaves a measure as it is
MIN_BOUNDED_WIDTH = 1.0  # a test with two ends has no tail so long that it needs more squeezing
MAX_VALUES = 2000  # enough to judge a skew
MARGIN = 0.5  # SDs beyond the usual scores, where a forecast stops
INTERVAL_MARGIN = 1.0  # SDs further, where its interval stops
OWN_MARGIN = 1.0  # SDs from a person's level, which a forecast may go even beyond the usual scores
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
    lowest: Floats  # the usual scores, with a margin
    highest: Floats
    floor: Floats
    ceiling: Floats

    @classmethod
    def fit(cls, histories: Histories) -> Self:
        described = []
        for name, column in zip(histories.measures, histories.values.T, strict=True):
            seen = ~np.isnan(column)
            values = column[seen].astype(np.float64)
            floor, ceiling = _limits(name, values, histories.person[seen])
            widths = WIDTHS[MIN_BOUNDED_WIDTH * np.isfinite(ceiling - floor) <= WIDTHS]
            described.append((*_least_skewed(values, widths), floor, ceiling))
        return cls(*np.array(described).T)

    def scored(self, histories: Histories) -> Histories:
        """With scores in place of values."""
        scores = (np.arcsinh((histories.values - self.anchor) / self.width) - self.mean) / self.sd
        return replace(histories, values=scores.astype(np.float32))

    def take(self, columns: Ints) -> Self:
        return type(self)(*(field[columns] for field in vars(self).values()))

    def values(self, scores: Floats, level: Floats) -> Floats:
        """Of (median, low and high; ...; measures) scores, for people who are now at `level`.

        A straight course on this scale would soon run far past anything that was ever seen.
        """
        outward = INTERVAL_MARGIN * np.eye(3).reshape(3, 3, *[1] * level.ndim)
        low = np.fmin(self.lowest, level - OWN_MARGIN) - outward[1]
        high = np.fmax(self.highest, level + OWN_MARGIN) + outward[2]
        steps: Floats = np.sinh(self.mean + self.sd * scores.clip(low, high))
        return self.anchor + self.width * steps


def _least_skewed(values: Floats, widths: Floats) -> tuple[float, ...]:
    values = values[:: len(values) // MAX_VALUES + 1]
    if values.min() == values.max():
        return values[0], abs(values[0]) or 1.0, 0.0, 1e-9, 0.0, 0.0
    has_high_tail = ((values - values.mean()) ** 3).sum() > 0
    anchor, widths = np.quantile(values, 0.02 if has_high_tail else 0.98), widths * values.std()
    scores = np.arcsinh((values - anchor) / widths[:, None])
    mean, sd = scores.mean(axis=1), scores.std(axis=1)
    centred = scores - mean[:, None]
    best = np.argmin(np.abs((centred * centred * centred).mean(axis=1)) / sd**3)
    lowest, highest = np.quantile(centred[best] / sd[best], [0.001, 0.999])
    return float(anchor), widths[best], mean[best], sd[best], lowest - MARGIN, highest + MARGIN


def _limits(name: str, values: Floats, person: Ints) -> tuple[float, float]:
    """A known instrument's own. For any other, they are where the values pile up."""
    if known := possible_range(name):
        return known

    def is_limit(extreme: float) -> bool:
        at = values == extreme
        return at.mean() >= MIN_SHARE_AT_LIMIT and len(set(person[at])) >= MIN_PEOPLE_AT_LIMIT

    lowest, highest = values.min(), values.max()
    floor = lowest if is_limit(lowest) else 0.0 if lowest >= 0 else -np.inf
    return floor, highest if is_limit(highest) else np.inf
