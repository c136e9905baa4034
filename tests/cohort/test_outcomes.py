import numpy as np
import pandas as pd
import pytest

from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, candidate_tasks, prediction_points

TO_MCI, TO_DEMENTIA = Task(to_stage="MCI"), Task()
NAN = np.nan


def study(*people, **cohort):
    """Each person is their yearly diagnoses from 70, and their other columns."""
    names = {"C": "CN", "M": "MCI", "D": "Dementia", "?": None}
    rows = [
        {"subject": str(number), "age": 70.0 + year, "diagnosis": names[letter], **columns}
        for number, (course, columns) in enumerate(people)
        for year, letter in enumerate(course)
    ]
    return Cohort(pd.DataFrame(rows), "", **cohort)


def first_outcome(cohort, task):
    own = prediction_points(cohort, task).outcomes
    return pytest.approx([own.well[0], own.ill[0], own.end[0], float(own.died[0])], nan_ok=True)


@pytest.mark.parametrize(
    ("course", "columns", "task", "expected"),
    [
        ("CC?D", {}, TO_DEMENTIA, [1, 3, 3, 0]),
        ("CMMD", {}, TO_DEMENTIA, [2, 3, 3, 0]),
        ("CC", {"event_age": 80.0}, TO_DEMENTIA, [10, 10, 10, 0]),
        ("CC", {"followup_age": 80.0}, TO_DEMENTIA, [10, NAN, 10, 0]),
        # Both ages belong to dementia, and say little about MCI.
        ("CC", {"followup_age": 80.0}, TO_MCI, [1, NAN, 1, 0]),
        ("CC", {"event_age": 80.0}, TO_MCI, [1, NAN, 1, 0]),
        ("CCD", {"event_age": 71.5}, TO_MCI, [1, 1.5, 2, 0]),
    ],
)
def test_an_onset_lies_in_an_interval_of_its_own_stage(course, columns, task, expected):
    assert expected == first_outcome(study((course, columns)), task)


def test_an_event_of_an_earlier_stage_is_no_later_onset():
    cohort = study(("CM", {"event_age": 70.5}), event_stage="MCI")
    assert first_outcome(cohort, TO_MCI) == [0.5, 0.5, 1, 0]
    assert first_outcome(cohort, TO_DEMENTIA) == [1, NAN, 1, 0]


@pytest.mark.parametrize(
    ("columns", "living", "expected"),
    [
        ({"death_age": 71.5}, {}, [1, NAN, 1.5, 1]),
        ({"death_age": 78.0}, {}, [1, NAN, 2, 0]),  # long after the next visit was due
        ({}, {}, [1, NAN, 2, 0]),
        ({"death_age": 78.0}, {"alive_age": 80.0}, [1, NAN, 8, 1]),
        ({"alive_age": 79.0}, {"alive_age": 80.0}, [1, NAN, 9, 0]),
    ],
)
def test_deaths_count_for_as_long_as_the_living_were_followed(columns, living, expected):
    others = [("CC", {"death_age": 71.2})] * 5 + [("CCC", living)] * 5
    assert expected == first_outcome(study(("CC", columns), *others), TO_DEMENTIA)


def test_a_study_has_its_own_stages():
    visits = {"subject": "a", "age": [70.0, 71, 72], "diagnosis": ["0", "0.5", "1"]}
    cohort = Cohort(pd.DataFrame(visits), "", stages=("0", "0.5", "1"))
    tasks = candidate_tasks(cohort, 3)
    assert list(tasks) == ["stage_0_to_0_5", "stage_0_5_to_1"]
    assert first_outcome(cohort, Task.parse({"from_stage": 0, "to_stage": 1}, "")) == [1, 2, 2, 0]
