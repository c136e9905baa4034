import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.models.forecast.cohorts import fitted
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.forecast import ForecastModel
from trajecta.inference.forecast_tables import forecast_table
from trajecta.reading import read_file

MEASURES = ["mmse", "cdrsb", "hippocampus"]


@pytest.fixture(scope="module")
def model(forecaster):
    return ForecastModel(forecaster)


@pytest.fixture(scope="module")
def people(cohort):
    return cohort.histories.up_to(cohort.histories.latest[:25])


def figures(found):
    return np.array([found.low, found.value, found.high])


def person(ages, **measures):
    return Cohort(pd.DataFrame({"subject": "a", "age": ages, **measures}), "one").histories


@given(st.integers(0, 2**31))
def test_later_visits_and_other_people_change_nothing(model, people, seed):
    rng = np.random.default_rng(seed)
    point = rng.integers(len(people.age), size=1)
    rows = np.arange(len(people.age))
    is_own = ((people.person == people.person[point]) & (rows <= point))[:, None]
    shuffled = rng.permutation(rows)
    changed = replace(
        people,
        values=np.where(is_own, people.values, people.values[shuffled]),
        covariates=np.where(is_own, people.covariates, people.covariates[shuffled]),
        scanner=np.where(is_own[:, 0], people.scanner, people.scanner[shuffled]),
    )
    alone = model.forecast(people.up_to(point), [1, 3], MEASURES)
    among = model.forecast(changed, [1, 3], MEASURES, points=rows)
    assert_array_equal(figures(among)[:, point], figures(alone))
    assert among.flags[point[0]] == alone.flags[0]


def test_runs_of_any_size_agree(model, people, monkeypatch):
    expected = figures(model.forecast(people, [2]))
    monkeypatch.setattr("trajecta.inference.forecast.BATCH_VALUES", 1)
    assert_array_equal(figures(model.forecast(people, [2])), expected)


def test_intervals_nest_within_the_instruments_limits(model, cohort):
    years = [0.01, 1, 5, 30, 120]
    narrow, wide = (model.forecast(cohort.histories, years, MEASURES, p) for p in (0.5, 0.99))
    ordered = np.array([wide.low, narrow.low, narrow.value, narrow.high, wide.high])
    assert (np.diff(ordered, axis=0) >= 0).all()
    assert set(narrow.low[narrow.low == narrow.high]) <= {0, 18, 30}
    assert ordered.min() == 0
    assert ordered[..., :2].max(axis=(0, 1, 2)).tolist() == [30, 18]
    assert all(flags[-1].startswith("extrapolated") for flags in wide.flags)


def test_only_the_rows_beyond_the_follow_up_are_flagged(model, people):
    table = forecast_table(model, people, [50, 1], MEASURES)
    assert table["flags"].str.contains("extrapolated").tolist() == (table["years"] == 50).tolist()


def test_the_other_measures_inform_it(model):
    mild, severe = (
        model.forecast(person([74.0, 75], mmse=27.0, adas13=adas, faq=faq), [2], ["mmse"]).value
        for adas, faq in ((8.0, 0.0), ([25.0, 33], [8.0, 14]))
    )
    assert severe < mild - 1


def test_volumes_are_for_the_persons_own_head_and_scanner(model):
    def ahead(size, scanner):
        scans = {
            "hippocampus": [7000 * size, 6800 * size, np.nan],
            "scanner": [scanner] * 2 + [None],
        }
        histories = person([74.0, 75, 75.5], icv=1.5e6, mmse=28.0, **scans)
        return model.forecast(histories, [1], ["hippocampus"]).value.item()

    assert 6400 < ahead(1, "1.5T") < 6800
    assert ahead(1, "3T") == pytest.approx(ahead(1, "1.5T"), rel=0.004)


def test_a_decline_goes_on(reference_data):
    model = fitted(read_file(reference_data / "paquid.csv"))
    falling = person([76.0, 78, 80, 82], mmse=[30.0, 29, 26, 22])
    values = model.forecast(falling, [1, 2, 5], ["MMSE"]).value.ravel()
    assert (np.diff(values) < 0).all()
    assert values[1] < 24


def test_without_any_value_there_is_no_result(model, people):
    values = np.where(people.person[:, None] == 0, np.float32("nan"), people.values)
    found = model.forecast(replace(people, values=values), [1])
    assert np.isnan(figures(found)[:, 0]).all()
    assert found.flags[0][0].startswith("no result")
    assert_allclose(found.value[1:], model.forecast(people, [1]).value[1:])


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"years": []}, "give 1 to 100 times"),
        ({"years": [1, 0]}, "over 0"),
        ({"years": [np.nan]}, "not nan"),
        ({"years": [1], "level": 80}, "from 0.1 to 0.99"),
        ({"years": [1], "measures": ["mmsee"]}, "Did you mean 'mmse'"),
    ],
)
def test_a_mistake_is_named(model, people, question, message):
    with pytest.raises(UserError, match=message):
        model.forecast(people, **question)


def test_impossible_input_is_refused(model):
    with pytest.raises(UserError, match="Check the units"):
        model.forecast(person([75.0], mmse=99.0), [1])


def test_it_needs_no_training_library(forecaster, tmp_path):
    forecaster.write(tmp_path / "bundle")
    script = (
        "import sys, pathlib; from trajecta.inference.forecast import ForecastModel;"
        "from trajecta.bundle.store import read_bundle;"
        "ForecastModel(read_bundle(pathlib.Path('bundle')));"
        "print({'numba', 'pandas', 'sklearn', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"
