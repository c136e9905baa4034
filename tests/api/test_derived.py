import numpy as np
import pytest

import trajecta
from tests.api.conftest import TASK

FORMULAS = {"errors": "sqrt(30 - mmse)", "recall": "log(ravlt_immediate + 1) / (adas13 + 1)"}
FAMILY = {"family": "ensemble", "trees": 10, "measures": list(FORMULAS)}


def with_columns(visits):
    recall = np.log(visits["ravlt_immediate"] + 1) / (visits["adas13"] + 1)
    return visits.assign(errors=np.sqrt(30 - visits["mmse"]), recall=recall)


@pytest.fixture(scope="module")
def derived(visits):
    return trajecta.fit(visits, **TASK, family=FAMILY, derived=FORMULAS)


@pytest.fixture(scope="module")
def person(derived, visits):
    risks = derived.predict(visits).query("flags == ''")
    return visits[visits["subject"] == risks["subject"].iloc[0]]


def test_a_formula_does_what_a_column_computed_by_pandas_does(derived, visits):
    columns = trajecta.fit(with_columns(visits), **TASK, family=FAMILY)
    expected = columns.predict(with_columns(visits), every_visit=True)["risk"]
    assert sorted(derived.measures) == ["adas13", "mmse", "ravlt_immediate"]
    risks = derived.predict(visits, every_visit=True)["risk"]
    assert risks.isna().equals(expected.isna())
    assert (risks - expected).abs().mean() < 1e-3


def test_a_column_of_the_same_name_is_not_read(derived, person):
    risks = [derived.predict(own)["risk"].item() for own in (person, person.assign(errors=5))]
    assert risks[0] == risks[1]


def test_explanations_name_what_was_recorded(derived, person):
    assert set(derived.measures) <= set(derived.explain(person, top=20)["measure"])


def test_inputs_from_which_nothing_can_be_derived_give_no_risk(derived, person):
    (row,) = derived.predict(person.drop(columns=["mmse", "adas13"])).itertuples()
    assert np.isnan(row.risk)
    assert "missing derived measure: errors, recall" in row.flags


def test_an_undefined_value_is_flagged_and_left_out(visits, person):
    family = {"family": "classifier", "class": "sklearn.linear_model.LogisticRegression"}
    above_zero = visits.assign(mmse=visits["mmse"].clip(lower=1))
    options = {"family": family | {"measures": ["logged"]}, "derived": {"logged": "log(mmse)"}}
    model = trajecta.fit(above_zero, **TASK, **options)
    is_last = person["age"] == person["age"].max()
    zero, missing = (
        model.predict(person.assign(mmse=person["mmse"].mask(is_last, value))).iloc[0]
        for value in (0, np.nan)
    )
    assert "undefined at a visit, and left out there: logged" in zero["flags"]
    assert zero["risk"] == missing["risk"]
