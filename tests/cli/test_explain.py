import json

import pandas as pd
import pytest

from trajecta.cohort.writing import write_csv


@pytest.fixture
def run(cli, cohort, risk_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    risk_bundle.write(tmp_path / "bundle")
    write_csv(cohort.visits.head(40), tmp_path / "visits.csv")
    return lambda command, *options, status=0: cli(
        command, "visits.csv", "--model", "bundle", *options, status=status
    )


def test_explain_and_predict_give_the_same_risk_and_effects(run, tmp_path):
    run("predict", "--explain", 3, "--out", "risks.csv")
    row = pd.read_csv("risks.csv").iloc[2]
    options = "--subject", row["subject"], "--top", 3, "--out", "person.svg", "--json"
    result = json.loads(run("explain", *options).stdout)
    assert result["risk"] == pytest.approx(row["risk"], abs=1e-6)
    assert len(result["effects"]) == 3
    for rank, effect in enumerate(result["effects"], 1):
        assert effect["measure"] == row[f"measure_{rank}"]
        assert effect["change"] == pytest.approx(row[f"change_{rank}"], abs=1e-6)
        assert effect["measure"][:15] in (tmp_path / "person.svg").read_text()


def test_asking_for_more_effects_than_a_person_has_leaves_blanks(run, cohort, tmp_path):
    write_csv(cohort.visits.head(40)[["subject", "age", "adas13"]], tmp_path / "visits.csv")
    first = json.loads(run("predict", "--explain", 3, "--json").stdout)["predictions"][0]
    assert {first["measure_1"], first["measure_2"]} == {"adas13", "age"}
    assert (first["measure_3"], first["change_3"]) == (None, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Give --subject"),
        (("--subject", "nobody"), "no subject 'nobody'"),
        (("--out", "person.doc"), "--out must end in"),
    ],
)
def test_a_mistake_is_named(run, options, message):
    assert message in run("explain", *options, status=2).stderr
