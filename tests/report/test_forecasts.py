import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.models.forecast.cohorts import EVERYONE, straight_lines
from trajecta.inference.forecast import ForecastModel
from trajecta.report.forecasts import forecast_findings
from trajecta.report.rendering import render
from trajecta.training.forecasting import fit_forecaster


@pytest.fixture(scope="module")
def lines():
    return fit_forecaster(straight_lines(200), EVERYONE)


def test_figures_are_those_of_the_unseen_peoples_pairs(lines):
    cohort, unseen = straight_lines(80, seed=1), np.arange(80) < 40
    found = forecast_findings(lines, cohort, unseen, 10)
    visits = cohort.visits[:240].reset_index(names="row")
    pairs = visits.merge(visits, on="subject", suffixes=("", "_later")).query("row < row_later")
    years = (pairs["age_later"] - pairs["age"]).to_numpy()
    fan = ForecastModel(lines).forecast(
        cohort.histories, years[:, None], points=pairs["row"].values
    )
    truth = pairs["marker_later"].to_numpy()
    table = pd.DataFrame(
        {
            "error": abs(fan.value.ravel() - truth),
            "carried_error": abs(pairs["marker"].to_numpy() - truth),
            "coverage": (fan.low.ravel() <= truth) & (truth <= fan.high.ravel()),
        }
    )
    evidence = json.loads(json.dumps(found.evidence(), allow_nan=False))
    assert len(evidence["years"]) == 3
    for (start, end), own in zip(
        evidence["years"], evidence["measures"]["marker"]["by_time"], strict=True
    ):
        expected = table[(years > start) & (years <= (end or np.inf))].mean()
        assert [own[name] for name in table] == pytest.approx([*expected], rel=1e-4)
    assert b"forward for 1 of 1 measure<" in render("forecasts.html", forecasts=found)


def test_it_says_when_a_forecast_is_no_better(lines):
    cohort = straight_lines(40, seed=1)
    steady = cohort.visits.assign(
        marker=cohort.visits.groupby("subject")["marker"].transform("first")
    )
    found = forecast_findings(lines, replace(cohort, visits=steady), np.ones(40, dtype=bool), 10)
    assert found.measures["marker"].overall.verdict == "worse"
    assert b"Not shown to be better for marker" in render("forecasts.html", forecasts=found)


@pytest.mark.parametrize("people", [0, 9])
def test_too_few_unseen_people_are_not_described(lines, people):
    found = forecast_findings(lines, straight_lines(40, seed=1), np.arange(40) < people, 10)
    assert list(found.evidence()) == ["reason"]
    assert b"Fewer than 10 people" in render("forecasts.html", forecasts=found)
