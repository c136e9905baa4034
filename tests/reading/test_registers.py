"""Onsets and deaths from registers, rounded ages, and headers that mislead."""

import numpy as np
import pandas as pd
import pytest

from tests.reading.studies import assert_table, counted, problems, write
from trajecta.cohort.outcomes import visit_outcomes
from trajecta.errors import UserError
from trajecta.reading import describe_source


def outcomes(visits):
    cohort = describe_source(visits).cohort
    return visit_outcomes(cohort, 2, np.ones(len(cohort.offsets) - 1, dtype=bool))


def people(**facts):
    """Forty people, seen well at 70 and 71. Each fact is given for odd and for even ids."""
    rows = [
        {"id": at, "age": age, "dx": "CN", "mmse": 99 - age}
        | {name: pair[at % 2] for name, pair in facts.items()}
        for at in range(40)
        for age in (70, 71)
    ]
    return pd.DataFrame(rows)


def test_a_register_of_onsets_needs_the_others_followed_too():
    with pytest.raises(UserError, match=r"20 people have an event_age long after.*followup_age"):
        outcomes(people(event_age=(78, None)))
    assert outcomes(people(event_age=(78, None), followup_age=(None, 80))).well.max() == 10
    assert outcomes(people(event_age=(71.5, None))).seen_ill.sum() == 40


def test_a_closing_date_does_not_postpone_a_death():
    found = outcomes(people(death_age=(73, None), alive_age=(None, 80), followup_age=(80, 80)))
    assert found.died.sum() == 40
    assert set((found.age + found.end)[found.died]) == {73}
    assert set((found.age + found.well)[found.died]) == {73}


def test_records_that_disagree_are_counted():
    cohort = describe_source(
        b"id,age,dx,mmse,event_age,followup_age,death_age,alive_age\n"
        b"a,72,CN,27,71,,,\nb,82,AD,20,,86,,\nc,82,CN,27,,,83,87"
    ).cohort
    for words in ("well after their onset", "before their followup_age", "after their death"):
        assert counted(cohort, words) == (1, 0, 0)


def test_an_iso_date_can_be_declared_missing(tmp_path):
    text = b"id,dob,date,mmse,dod\na,1900-01-01,1990-01-01,28,9999-12-31\n"
    text += b"b,1930-01-01,1990-01-01,27,1994-01-01"
    assert "under `missing`" in problems(text)[0].message
    mapping = write(tmp_path / "own.yml", "missing: ['9999-12-31']")
    visits = describe_source(text, str(mapping)).cohort.visits
    np.testing.assert_allclose(visits["death_age"], [np.nan, 64])


def test_deaths_are_read_or_said_to_be_unread(tmp_path):
    assert describe_source(people(age_death=(73, None))).cohort.visits["death_age"].max() == 73
    flagged = people(died=(1, 0), last_age=(73, 80))
    assert "none was read" in describe_source(flagged).left["died"]
    mapping = "columns: {alive_age: last_age, death_age: {from: last_age, where: {died: [1]}}}"
    visits = describe_source(flagged, str(write(tmp_path / "own.yml", mapping))).cohort.visits
    assert visits["death_age"].value_counts().to_dict() == {73: 40}


def test_whole_years_are_spaced_by_the_clock():
    text = (
        b"id,age,months,mmse\na,70,0,29\na,71,3,28\na,71,12,27\na,72,33,26\nb,60.5,0,29\nb,61,9,28"
    )
    ages = describe_source(text).cohort.visits["age"]
    np.testing.assert_allclose(ages, [70, 70.25, 71, 72.75, 60.5, 61])


def test_a_number_in_a_name_is_no_wave():
    text = b"id,age1,age2,adas111,adas112,abeta42\na,70,72,8,12,700\nb,60,62,9,11,900"
    expected = """
    subject,age,abeta42,adas11
    a,70,700,8
    a,72,700,12
    b,60,900,9
    b,62,900,11
    """
    assert_table(describe_source(text, covariates=["abeta42"]).cohort, expected)


def test_the_end_of_an_interval_is_no_measure():
    text = b"id,age,tstart,tstop,mmse\na,70,0,2,29\na,72,2,3,22"
    assert list(describe_source(text).cohort.measures) == ["mmse"]


def test_redcap_puts_the_id_first():
    text = b"screening_no,redcap_event_name,age,mmse\n7,bl_arm_1,70,29\n7,y1_arm_1,71,28"
    assert_table(describe_source(text).cohort, "subject,age,mmse\n7,70,29\n7,71,28")


def test_a_row_of_means_is_no_person():
    (problem,) = problems(b"id,age,mmse\n1,70,29\n1,72,25\nMean,71,27")
    assert (problem.rows, problem.column) == ((4,), "id")
