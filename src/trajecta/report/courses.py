"""How measures ran before each outcome, averaged over people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trajecta.arrays import Floats, Ints
from trajecta.cohort.histories import Histories
from trajecta.cohort.points import Points
from trajecta.features.images import ImageEncoder

BAND_YEARS = 5
IMAGE_COLUMNS = 11
MAX_PEOPLE = 5000  # of a group


@dataclass(frozen=True)
class Course:
    """One entry for each band of age that holds enough people."""

    age: Floats
    mean: Floats
    margin: Floats  # half of the mean's 95% interval


@dataclass(frozen=True)
class Courses:
    by_measure: dict[str, dict[str, Course]]  # then by group
    image_rows: tuple[str, ...]
    images: dict[str, Floats]  # by group, (image_rows, IMAGE_COLUMNS)


def average_courses(
    histories: Histories, points: Points, measures: tuple[str, ...], smallest: int
) -> Courses:
    """Each person counts once, with their visits up to their last prediction."""
    if not measures:
        return Courses({}, (), {})
    groups = {
        name: histories.up_to(rows[:: len(rows) // MAX_PEOPLE + 1]).with_measures(measures)
        for name, rows in _outcome_groups(points).items()
        if len(rows) >= smallest
    }
    by_measure = {
        measure: {name: _course(group, column, smallest) for name, group in groups.items()}
        for column, measure in enumerate(measures)
    }
    measured = [
        np.logical_or.reduceat(~np.isnan(group.values), group.offsets[:-1]).sum(axis=0) >= smallest
        for group in groups.values()
    ]
    rows = tuple(name for c, name in enumerate(measures) if all(own[c] for own in measured))
    encoder = ImageEncoder.fit(histories, points.rows, rows, IMAGE_COLUMNS)
    images = {name: encoder.draw(own)[:, : len(rows)].mean(axis=0) for name, own in groups.items()}
    drawn = {
        measure: courses
        for measure, courses in by_measure.items()
        if any(len(course.age) for course in courses.values())
    }
    return Courses(drawn, rows, images if rows else {})


def _outcome_groups(points: Points) -> dict[str, Ints]:
    """The row of each person's last prediction, by what became of them."""
    last = points.take(points.weights > 0).last_of_each_person()
    if not last.outcomes:
        return {name: last.rows[last.label == k] for k, name in enumerate(points.classes)}
    seen = np.isin(last.person, points.person[points.evidence == 1])
    return {"not seen to convert": last.rows[~seen], "seen to convert": last.rows[seen]}


def _course(histories: Histories, column: int, smallest: int) -> Course:
    values = histories.values[:, column].astype(np.float64)
    band = histories.age // BAND_YEARS
    visits = pd.DataFrame({"band": band, "person": histories.person, "value": values}).dropna()
    people = visits.groupby(["band", "person"])["value"].mean()
    bands = people.groupby("band").agg(["mean", "sem", "size"])
    bands = bands[bands["size"] >= smallest]
    age = (bands.index.to_numpy() + 0.5) * BAND_YEARS
    return Course(age, bands["mean"].to_numpy(), 1.96 * bands["sem"].to_numpy())
