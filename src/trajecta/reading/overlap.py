"""Whether two cohorts hold the same people.

Ids alone do not say: two studies may both number their people from 1, and one study may recode
them. So each sign of sameness is compared with how often it shows between different people.
"""

import numpy as np
import pandas as pd

from trajecta.cohort.table import Cohort
from trajecta.reading.mapping import TRAITS

MAX_CHANCE = 1e-4  # that different people would agree so often
MAX_GAP_YEARS = 5  # between a person's last visit in one export and their first in the next
MAX_BASELINE_GAP_YEARS = 0.5
MIN_VALUES_UNIQUE = 4  # measures of a visit that two people hardly ever share by chance
_SHIFTS = (1, -1, 2, -2, 3, -3, 5, -5)


def same_people(first: Cohort, second: Cohort) -> int:
    """About how many people are in both, or 0 if they are no more alike than different people."""
    copies, by_chance = _copied_visits(first, second)
    shared = pd.merge(_people(first), _people(second), on="subject", suffixes=("_1", "_2"))
    same_id = copies.loc[copies["subject_1"] == copies["subject_2"], "subject_1"].nunique()
    if len(shared) and same_id == len(shared):
        return len(shared)
    smaller = min(len(first.offsets), len(second.offsets)) - 1
    alike = _alike(shared, are_rare=len(shared) <= smaller / 10) if len(shared) else 0
    return max(alike, copies["subject_2"].nunique() * (len(copies) > by_chance))


def recoded_people(first: Cohort, second: Cohort) -> int:
    """How many of the ids that are new in `second` hold visits that `first` has under others."""
    copies, by_chance = _copied_visits(first, second)
    copies = copies[~copies["subject_2"].isin(first.visits["subject"])]
    return copies["subject_2"].nunique() * (len(copies) > by_chance)


def _people(cohort: Cohort) -> pd.DataFrame:
    people = cohort.visits.filter(["age", *TRAITS]).groupby(cohort.visits["subject"].astype("str"))
    return people.first().assign(last=people["age"].last()).astype(object)


def _alike(shared: pd.DataFrame, are_rare: bool) -> int:
    """How many shared ids agree in traits and age, if far more do than neighbouring ids."""

    def agreements(shift: int) -> list[int]:
        other = shared.iloc[np.roll(np.arange(len(shared)), shift)].set_axis(shared.index)
        same = pd.Series(True, shared.index)
        for trait in (trait for trait in TRAITS if f"{trait}_1" in shared):
            one, two = shared[f"{trait}_1"], other[f"{trait}_2"]
            same &= (one == two) | one.isna() | two.isna()
        gap = np.maximum(other["age_2"] - shared["last_1"], shared["age_1"] - other["last_2"])
        starts_alike = (other["age_2"] - shared["age_1"]).abs() <= MAX_BASELINE_GAP_YEARS
        return [int((same & near).sum()) for near in (gap <= MAX_GAP_YEARS, starts_alike)]

    count, observed = len(shared), np.array(agreements(0))
    if are_rare and observed[0] == count:  # ids that rarely collide are each one person's
        return count
    shifts = {shift % count for shift in _SHIFTS} - {0}
    chance = (1 + sum(np.array(agreements(shift)) for shift in shifts)) / (2 + len(shifts) * count)
    share = np.clip(observed / count, chance, 1 - 1e-9)
    # Chernoff's bound on the binomial tail.
    divergence = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    return int((observed * (np.exp(-count * divergence) < MAX_CHANCE)).max())


def _copied_visits(first: Cohort, second: Cohort) -> tuple[pd.DataFrame, float]:
    """The ids of visits with one age and the same measures, and how many chance might give."""
    measures = [name for name in first.measures if name in second.measures]
    tables, pairs = [], 0.0
    for cohort in (first, second):
        visits = cohort.visits.dropna(how="all", subset=measures) if measures else cohort.visits[:0]
        values = visits[["age", *measures]].astype(float).round(2)
        mark = pd.util.hash_pandas_object(values, index=False)
        counts = mark.value_counts().to_numpy(dtype=float)
        pairs += (counts * (counts - 1)).sum()
        tables.append(pd.DataFrame({"mark": mark, "subject": visits["subject"].astype("str")}))
    one, two = tables
    expected = pairs / max(len(one) ** 2 + len(two) ** 2, 1) * len(one) * len(two)
    allowed = 2 * expected + 5 * np.sqrt(expected) + (5, 1)[len(measures) >= MIN_VALUES_UNIQUE]
    copies = two.merge(one.drop_duplicates("mark"), on="mark", suffixes=("_2", "_1"))
    is_own = pd.MultiIndex.from_frame(copies[["mark", "subject_2"]]).isin(
        pd.MultiIndex.from_frame(one)
    )
    return copies.assign(subject_1=copies["subject_1"].mask(is_own, copies["subject_2"])), allowed
