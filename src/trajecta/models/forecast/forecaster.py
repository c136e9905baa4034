"""A fitted forecaster, less its graph: histories to features, and its output to quantiles."""

from dataclasses import dataclass

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.features.scaling import standardised
from trajecta.models.forecast.summaries import Summaries

COURSES = "courses"  # the graph's output, (points, measures, median and log spread, TERMS)
TERMS = 3
# The shares of held-out errors at which a forecaster stores their quantiles.
SHARES = np.array([0.005, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.995])


def time_terms(years: Floats, typical_years: float) -> Floats:
    """(TERMS, ...) a course over the time ahead is a weighted sum of these."""
    time = years / typical_years
    return np.array([np.ones_like(time), time, time / (1 + time)])


@dataclass(frozen=True)
class Standardiser:
    mean: Floats
    sd: Floats

    def features(self, summaries: Summaries) -> Floats:
        """(points, features) the graph's input: levels, slopes, contexts, then the standardised."""
        rest = standardised(unstandardised(summaries), self.mean, self.sd)
        return np.hstack(
            [summaries.level, summaries.slope, summaries.context, rest], dtype=np.float32
        )


def unstandardised(summaries: Summaries) -> Floats:
    return np.hstack([summaries.own.reshape(len(summaries.own), -1), summaries.shared], dtype="f4")


@dataclass(frozen=True)
class HeldOutErrors:
    """Quantiles of held-out people's errors, in units of their predicted spread, by time ahead."""

    typical_years: float
    reach: Floats  # (measures,) the years ahead that training covered; 0 if it is not forecast
    years: Floats  # (measures, bins) the middle of each bin of time
    quantiles: Floats  # (measures, bins, SHARES)

    def scores(
        self, courses: Floats, years: Floats, since: Floats, shares: Floats, columns: Ints
    ) -> Floats:
        """(shares, points, times, columns) quantiles at `years`, (points, times).

        The spread is that of the whole time `since` the measure was taken, (points, measures).
        Beyond its reach, a course goes straight on and its spread grows in step with the time.
        """
        result = np.empty((len(shares), *years.shape, len(columns)))
        for place, column in enumerate(columns):
            unseen = years + since[:, column, None]
            within = np.minimum(unseen, self.reach[column])
            median, spread = courses[:, column].transpose(1, 2, 0)[..., None]
            centre = (median * time_terms(years, self.typical_years)).sum(axis=0)
            size = np.exp((spread * time_terms(within, self.typical_years)).sum(axis=0))
            size *= np.maximum(unseen / self.reach[column], 1)
            by_bin = np.array([np.interp(shares, SHARES, own) for own in self.quantiles[column]])
            for row, own in enumerate(by_bin.T):
                result[row, ..., place] = centre + size * np.interp(unseen, self.years[column], own)
        return result
