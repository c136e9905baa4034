"""The whole curve through the command line and the service, and where there is no risk to give."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.training.fitting import bundle_without_head, train
from trajecta.cohort.genotypes import MISSING
from trajecta.cohort.table import Cohort
from trajecta.cohort.writing import write_csv
from trajecta.errors import UserError
from trajecta.inference.prediction_log import PredictionLog
from trajecta.inference.risk import RiskModel
from trajecta.serving.risk_messages import PeopleToScore
from trajecta.serving.risks import ServedRisk

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format1"


@pytest.fixture(scope="module")
def model(risk_bundle):
    return RiskModel(risk_bundle)


@pytest.fixture
def predict(cli, risk_bundle, cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    risk_bundle.write(tmp_path / "bundle")
    write_csv(cohort.visits.iloc[: cohort.offsets[60]], tmp_path / "visits.csv")

    def run(*options, status=0):
        done = cli("predict", "visits.csv", "--model", "bundle", "--json", *options, status=status)
        return done.stderr if status else pd.DataFrame(json.loads(done.stdout)["predictions"])

    return run


def one(model, **columns):
    visits = {"subject": "s1", "age": [71.0, 72.0], "mmse": 26.0, "adas13": 18.0} | columns
    predicted = model.predict(Cohort(pd.DataFrame(visits), "").histories, [1])
    return predicted.columns["risk"][0], "; ".join(predicted.flags[0])


def test_one_model_gives_a_consistent_curve(predict):
    table = predict("--years", "5,1,3").dropna(subset="risk")
    risks, deaths = (
        table[[f"{name}_{t}y" for t in (1, 3, 5)]].to_numpy() for name in ("risk", "death")
    )
    assert min(np.diff(risks).min(), np.diff(deaths).min()) > 0
    assert (risks + deaths).max() < 1
    assert table["risk"].equals(table["risk_3y"])
    assert table["risk_low"].equals(table["low_3y"])
    assert ((table["risk_low"] < table["risk"]) & (table["risk"] < table["risk_high"])).all()


def test_limits_rise_with_the_risk_whichever_times_are_asked_for(model, cohort):
    years = np.linspace(0.01, model.edges[-1], 60)
    histories = cohort.histories.up_to(np.flatnonzero(cohort.stage == 1)[:200])
    columns = model.predict(histories, years).columns
    low, risk, high = (
        np.array([columns[f"{name}_{year:g}y"] for year in years])
        for name in ("low", "risk", "high")
    )
    assert min(np.diff(low, axis=0).min(), np.diff(high, axis=0).min()) >= 0
    assert ((low >= 0) & (low <= risk) & (risk <= high) & (high <= 1)).all()
    alone = model.predict(histories, years[[40]]).columns
    np.testing.assert_allclose(alone[f"high_{years[40]:g}y"], high[40])
    np.testing.assert_allclose(model.predict(histories).columns["risk_high"], alone["risk_high"])


def test_a_model_that_reads_genotypes_flags_a_person_who_has_none(study, model):
    reader = RiskModel(bundle_without_head(study, "snapshot"))
    histories = study.cohort.histories.up_to(study.points.rows[:2])
    histories.genotypes.counts[1] = MISSING

    def flagged(model, histories):
        return ["missing genotypes" in own for own in model.predict(histories).flags]

    assert flagged(reader, histories) == [False, True]
    assert flagged(reader, replace(histories, genotypes=None)) == [True, True]
    assert flagged(model, histories) == [False, False]


def test_every_visit_is_scored_from_the_visits_up_to_it(predict, cohort, model):
    table = predict("--every-visit", "--explain", 1)
    rows = np.arange(cohort.offsets[60])
    alone = model.predict(cohort.histories.up_to(rows))
    np.testing.assert_allclose(table["risk"].astype(float), alone.columns["risk"], atol=1e-6)
    assert table["flags"].tolist() == ["; ".join(own) for own in alone.flags]
    assert table["risk"].isna().equals(table["measure_1"].isna())
    assert table["prediction_id"].is_unique


@pytest.mark.parametrize("years", ["25", "0", "-1", "nan", "soon"])
def test_a_time_outside_the_follow_up_is_refused(predict, years):
    assert "years" in predict("--years", years, status=2)


def test_a_bundle_of_format_1_gives_its_one_horizon(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    command = "predict", FORMAT_1 / "visits.csv", "--model", FORMAT_1 / "bundle", "--years"
    first = json.loads(cli(*command, 3, "--json").stdout)["predictions"][0]
    assert first["risk_3y"] == first["risk"] == pytest.approx(0.65603, abs=1e-5)
    assert (
        "only for 3 years, not 5. It is a bundle of format 1"
        in cli(*command, "3,5", status=2).stderr
    )


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"diagnosis": ["Dementia", None]}, "already diagnosed Dementia"),
        ({"event_age": 71.5}, "already diagnosed Dementia"),
        ({"mmse": np.nan, "adas13": np.nan}, "no recent value"),
        ({"age": [66.0, 86.0], "mmse": [26, np.nan], "adas13": [18, np.nan]}, "no recent value"),
        ({"age": [0.4, 0.5]}, "the age is far outside"),
    ],
)
def test_there_is_no_risk_where_there_is_none_to_give(model, columns, reason):
    risk, flags = one(model, **columns)
    assert np.isnan(risk)
    assert flags.startswith(f"no result: {reason}")


def test_old_values_do_not_pass_as_fresh(model):
    assert "over 2 years old: mmse" in one(model, age=[70.0, 73.0], mmse=[20, np.nan])[1]
    risk, flags = one(model, age=[66.0, 86.0], mmse=[20, np.nan])
    assert "too old to use: mmse" in flags
    assert risk == one(model, age=[66.0, 86.0], mmse=np.nan)[0]


def test_without_deaths_there_is_no_dying_first(study):
    visits = study.cohort.visits[["subject", "age", "diagnosis", "mmse"]]
    model = RiskModel(
        train(replace(study, cohort=replace(study.cohort, visits=visits)), "hazards").bundle
    )
    columns = model.predict(study.cohort.histories, [2]).columns
    assert list(columns) == ["risk", "risk_low", "risk_high", "risk_2y", "low_2y", "high_2y"]


def test_the_service_gives_the_same_curve(risk_bundle, model, tmp_path):
    served, log = ServedRisk(risk_bundle), PredictionLog(tmp_path / "log", b"key")
    visits = [{"age": age, "mmse": 26, "adas13": 18} for age in (71, 72)]
    people = [
        {"subject": "a", "visits": visits},
        {"subject": "b", "visits": [visits[0] | {"diagnosis": "AD"}]},
    ]
    answer = served.predict(PeopleToScore(subjects=people, years=[1, 3]), log)
    well, ill = json.loads(answer.model_dump_json(exclude_unset=True))["predictions"]
    assert well["risk"] == well["risk_3y"] == pytest.approx(one(model)[0], abs=1e-6)
    assert well["death_1y"] < well["death_3y"]
    assert ill["risk"] is ill["risk_1y"] is None
    with pytest.raises(UserError, match="outside the follow-up"):
        served.predict(PeopleToScore(subjects=people, years=[40]), log)
