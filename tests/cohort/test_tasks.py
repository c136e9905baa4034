import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajecta.cohort.splits import is_test_person, person_folds
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, feasible_tasks, prediction_points
from trajecta.errors import UserError

TO_MCI = Task(from_stage="CN", to_stage="MCI")
TO_DEMENTIA = Task(from_stage="MCI", to_stage="Dementia")
NAMES = {"C": "CN", "M": "MCI", "D": "Dementia", "?": None}


def person(course, ages=None, **columns):
    """One person, seen yearly from 70 unless `ages` says otherwise."""
    ages = ages or 70.0 + np.arange(len(course))
    diagnoses = [NAMES[letter] for letter in course]
    return Cohort(
        pd.DataFrame({"subject": "a", "age": ages, "diagnosis": diagnoses, **columns}), ""
    )


@pytest.mark.parametrize(
    ("cohort", "task", "labels"),
    [
        (person("CCCCM"), TO_MCI, {0: 0, 1: 1, 2: 1, 3: 1}),
        (person("CCD"), TO_MCI, {0: 1, 1: 1}),
        (person("CCCC"), TO_MCI, {0: 0, 1: -1, 2: -1, 3: -1}),
        (person("CMCCC"), TO_MCI, {0: 1}),
        (person("CM?CMD"), TO_DEMENTIA, {1: 0, 2: 1, 4: 1}),
        (person("M???"), TO_DEMENTIA, {0: -1, 1: -1, 2: -1, 3: -1}),
        (person("?M"), TO_DEMENTIA, {1: -1}),
        (person("MD", ages=[70, 74]), TO_DEMENTIA, {0: -1}),
        (person("MMMD", event_age=71.5), TO_DEMENTIA, {0: 1, 1: 1}),
        (person("MM", followup_age=73.5), TO_DEMENTIA, {0: 0, 1: -1}),
        (person("???", event_age=74.0), Task(), {0: 0, 1: 1, 2: 1}),
        (person("MM", ages=[70.1, 73.1]), TO_DEMENTIA, {0: 0, 1: -1}),
        (person("CMD?"), Task(kind="next_diagnosis"), {0: 1, 1: 2, 2: -1, 3: -1}),
        (person("CMD", ages=[70, 70.4, 71.3]), Task(kind="next_diagnosis"), {0: 2, 1: 2, 2: -1}),
    ],
)
def test_labels(cohort, task, labels):
    points = prediction_points(cohort, task)
    assert dict(zip(points.rows, points.label, strict=True)) == labels


def test_retrospective_groups_are_matched(cohort):
    points = prediction_points(cohort, TO_DEMENTIA.model_copy(update={"design": "retrospective"}))
    groups = cohort.visits.iloc[points.rows].groupby(points.label)
    assert len(set(points.person)) == len(points) > 100
    assert groups["sex"].value_counts()[0].equals(groups["sex"].value_counts()[1])
    assert np.ptp(groups["age"].mean()) < 1.5
    assert "Dementia" not in set(cohort.visits["diagnosis"].iloc[points.rows])


def test_impossible_tasks_name_the_cause(cohort):
    with pytest.raises(UserError, match="longest follow-up"):
        feasible_tasks(cohort, 40)
    with pytest.raises(UserError, match="too few events"):
        feasible_tasks(Cohort(cohort.visits.iloc[: cohort.offsets[25]], ""), 3)
    with pytest.raises(UserError, match="Did you mean 'horizon_years'"):
        Task.parse({"horizon": 3}, "tasks")


def test_a_persons_side_never_changes_as_the_cohort_grows():
    subjects = np.array([str(number) for number in range(5000)], dtype=object)
    everyone = is_test_person(subjects, 0.2, "salt")
    assert everyone.mean() == pytest.approx(0.2, abs=0.02)
    assert (is_test_person(subjects[::-7], 0.2, "salt") == everyone[::-7]).all()


@given(st.integers(0, 10_000))
def test_folds_keep_people_whole_and_share_out_the_converters(seed):
    rng = np.random.default_rng(seed)
    people, labels = rng.integers(60, size=200), rng.choice([-1, 0, 0, 0, 1], 200)
    table = pd.DataFrame({"label": labels, "fold": person_folds(people, labels, 5, seed)})
    assert (table.groupby(people)["fold"].nunique() == 1).all()
    assert np.ptp(table.groupby(people).max().query("label == 1")["fold"].value_counts()) <= 1
