import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

from tests.training.fitting import train
from trajecta.cohort.tasks import STANDARD_TASKS
from trajecta.cohort.writing import write_csv
from trajecta.inference.forecast import ForecastModel
from trajecta.inference.forecast_tadpole import stage_chances
from trajecta.training.study import Study

TADPOLE = """RID,VISCODE,EXAMDATE,Years_bl,D1,D2,DX,AGE,PTGENDER,ADAS13,MMSE,Ventricles,ICV
2,bl,2015-01-01,0,1,1,NL,72,Male,7,30,30000,1500000
2,m24,2017-01-01,2,1,1,NL,72,Male,8,29,32000,1500000
3,bl,2017-10-01,0,1,1,MCI,75,Female,22,26,40000,1400000
4,bl,2016-07-01,0,1,1,MCI to Dementia,80,Female,30,22, ,
"""


@pytest.fixture
def run(cli, cohort, risk_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    risk_bundle.write(tmp_path / "bundle")
    write_csv(cohort.visits[: cohort.offsets[6]], tmp_path / "visits.csv")
    return lambda *options, status=0: cli(
        "forecast", "visits.csv", "--model", "bundle", *options, status=status
    )


def test_rows_are_the_librarys_in_any_number_of_parts(run, cohort, risk_bundle, monkeypatch):
    monkeypatch.setattr("trajecta.inference.forecast_tables.ROWS_AT_ONCE", 10)
    options = "--years", "1,2.5", "--measure", "MMSE", "--measure", "hippocampus", "--level", 0.9
    run(*options, "--out", "forecasts.csv")
    table = pd.read_csv("forecasts.csv")
    assert [*table][:7] == ["subject", "age", "years", "measure", "value", "low", "high"]
    assert len(table) == 6 * 2 * 2
    model, histories = ForecastModel(risk_bundle), cohort.histories
    for row in table.itertuples():
        own = histories.up_to(histories.latest[histories.subjects == row.subject])
        fan = model.forecast(own, [row.years], [row.measure], 0.9)
        expected = own.age[-1] + row.years, fan.value.item(), fan.low.item(), fan.high.item()
        assert (row.age, row.value, row.low, row.high) == pytest.approx(expected, rel=1e-5)
    printed = pd.DataFrame(json.loads(run(*options, "--json").stdout)["forecasts"])
    assert_allclose(printed["value"], table["value"], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--years 1,2"),
        (("--years", -1), "over 0"),
        (("--years", 1, "--start", "2020-01"), "only for --format tadpole"),
        (("--format", "tadpole", "--years", 1), "leave --format out"),
        (("--format", "tadpole", "--out", "submission.csv"), "Add a column of dates"),
    ],
)
def test_a_mistake_is_named(run, options, message):
    assert message in run(*options, status=2).stderr


def test_a_tadpole_submission(run, study, risk_bundle, tmp_path):
    name = "normal_to_mci"
    normal = Study(name, STANDARD_TASKS[name], study.cohort, study.split)
    train(normal, "last_visit").bundle.write(tmp_path / "normal")
    (tmp_path / "visits.csv").write_text(TADPOLE)
    submit = "--format", "tadpole", "--out", "submission.csv"
    assert "Give both models" in run(*submit, status=2).stderr
    submit += ("--model", "normal")
    assert "latest visit of 3." in run(*submit, "--start", "2017-06", status=2).stderr
    run(*submit)

    table = pd.read_csv("submission.csv")
    ends = "", " 50% CI lower", " 50% CI upper"
    assert [*table] == [
        *("RID", "Forecast Month", "Forecast Date"),
        *(f"{stage} relative probability" for stage in ("CN", "MCI", "AD")),
        *(measure + end for measure in ("ADAS13", "Ventricles_ICV") for end in ends),
    ]
    assert table.notna().all(axis=None)
    assert table.iloc[[0, 59, 179], :3].to_numpy().tolist() == [
        [2, 1, "2018-01"],
        [2, 60, "2022-12"],
        [4, 60, "2022-12"],
    ]
    chances = table.filter(like="probability").to_numpy().reshape(3, 60, 3)
    assert_allclose(chances.sum(axis=2), 1)
    assert chances[:, 0].argmax(axis=1).tolist() == [0, 1, 2]
    assert chances[1, -1, 2] > chances[1, 0, 2] + 0.1

    # January 2018 is a year after the first latest visit, and three months after the second.
    usual = pd.DataFrame(
        json.loads(run("--years", "0.25,1", "--level", 0.5, "--json").stdout)["forecasts"]
    )
    usual = usual.set_index(["subject", "years", "measure"])[["value", "low", "high"]]
    assert_allclose(table.iloc[60, 6:9].astype(float), usual.loc["3", 0.25, "adas13"], rtol=1e-3)
    assert_allclose(
        table.iloc[0, 9:].astype(float), usual.loc["2", 1, "ventricles"] / 1.5e6, rtol=1e-3
    )


def test_stage_chances_are_those_of_the_markov_chain():
    def constant(*rates):
        hazards = np.tile(np.array(rates)[:, None], (4, 1, 2))
        return SimpleNamespace(edges=np.array([0, 2, 9]), hazards=lambda *_: hazards)

    models, years = [constant(0.1, 0.02, 0.5), constant(0.2, 0.04, 0.15)], np.array([0.5, 3, 12])
    stages, histories = np.array([0, 1, 2, np.nan]), SimpleNamespace(latest=None)
    found = stage_chances(models, histories, stages, np.tile(years, (4, 1)))
    rates = np.array([[-0.12, 0.1, 0], [0, -0.24, 0.2], [0, 0, -0.15]])
    alive = np.array([np.vstack([np.eye(3), np.ones(3)]) @ expm(rates * t) for t in years]).T
    assert_allclose(found, alive / alive.sum(axis=0), atol=0.005)
