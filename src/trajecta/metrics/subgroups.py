"""Results by sex, age, site and length of history."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.table import Cohort
from trajecta.metrics.disclosure import count_converters, pool_groups
from trajecta.metrics.performance import Figures, Predictions, compare
from trajecta.metrics.resampling import count_people

AGE_BANDS = (45, 55, 65, 75, 85)
VISIT_BANDS = (2, 3, 5)
MAX_LEVELS = 30
MAX_NAMED = 2


@dataclass(frozen=True)
class Subgroup:
    name: str
    people: int
    visits: int
    converters: int | None  # None where withheld
    by_model: dict[str, Figures]


@dataclass(frozen=True)
class Breakdown:
    groups: list[Subgroup]
    note: str  # why groups were pooled, or why there are none


def subgroup(name: str, predictions: Predictions, smallest: int, resamples: int) -> Subgroup:
    points = predictions.points
    counts = count_people(points.person), len(points), count_converters(points, smallest)
    return Subgroup(name, *counts, compare(predictions, resamples))


def break_down(
    cohort: Cohort, predictions: Predictions, smallest: int, resamples: int
) -> dict[str, Breakdown]:
    """By factor. Age and history are those at the prediction, so a person can be in two groups."""
    points = predictions.points
    visits = points.rows + 1 - cohort.offsets[points.person]
    factors = {
        "sex": _named(cohort.labels("sex")[points.rows]),
        "age": _banded(cohort.histories.age[points.rows], AGE_BANDS),
        "visits": _banded(visits, VISIT_BANDS),
        "site": _named(cohort.labels("site")[points.rows]),
    }
    found = {}
    for factor, (level, names) in factors.items():
        ordered = factor in ("age", "visits")
        group = pool_groups(points, level, ordered, smallest)
        if len(names) == 1:
            found[factor] = Breakdown([], "Not recorded, or the same for everyone.")
            continue
        note = f"Groups that lack {smallest} people with each outcome are pooled."
        if group.max() == 0:
            found[factor] = Breakdown([], f"{note} That leaves nothing to compare.")
            continue
        groups = []
        for shown in range(group.max() + 1):
            own = predictions.take(group[level] == shown)
            name = _span(names[group == shown]) if ordered else _listed(names[group == shown])
            groups.append(subgroup(name, own, smallest, resamples))
        if any(own.converters is None for own in groups):  # it would follow from the others
            groups = [replace(own, converters=None) for own in groups]
        found[factor] = Breakdown(groups, note * (len(groups) < len(names)))
    return found


def _named(labels: Array) -> tuple[Ints, Array]:
    """Each point's level, and the levels' names."""
    column = pd.Series(np.where(labels == "", "not recorded", labels))
    common = column.value_counts().index[:MAX_LEVELS]
    level, names = pd.factorize(column.where(column.isin(common), "all others"), sort=True)
    return level, names.to_numpy()


def _banded(values: Floats | Ints, edges: tuple[int, ...]) -> tuple[Ints, Array]:
    """Each point's level, and the (levels, 2) limits of the bands, open at the two ends."""
    bands, level = np.unique(np.digitize(values, edges), return_inverse=True)
    limits = np.array([-np.inf, *np.take(edges, bands[1:] - 1), np.inf])
    return level, np.column_stack([limits[:-1], limits[1:] - 1])


def _span(bands: Floats) -> str:
    low, high = bands[0, 0], bands[-1, 1]
    if low == high or high == 1:
        return f"{high:g}"
    if np.isinf(low):
        return f"up to {high:g}"
    return f"{low:g} or more" if np.isinf(high) else f"{low:g} to {high:g}"


def _listed(names: Array) -> str:
    return " or ".join(names) if len(names) <= MAX_NAMED else f"{len(names)} others together"
