import json
import shutil

import numpy as np
import pandas as pd
import pytest

from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.storage import load_cohort
from trajecta.cohort.writing import write_csv
from trajecta.training.study import define_studies


@pytest.fixture
def validate(cli, risk_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    risk_bundle.write(tmp_path / "bundle")

    def run(visits, *options, status=0):
        write_csv(visits, tmp_path / "other.csv")
        return cli("validate", "other.csv", "--model", "bundle", *options, status=status)

    return run


@pytest.fixture(scope="module")
def tested(study):
    return study.cohort.visits[np.isin(study.cohort.histories.person, study.test.person)]


def test_the_test_people_give_the_leaderboards_figures(validate, tested, risk_bundle, tmp_path):
    result = json.loads(validate(tested, "--json").stdout)
    # Not exactly: here the unseen outcomes are filled in from these people alone.
    for name in ("auc", "brier", "observed_risk"):
        expected = risk_bundle.manifest.metrics["test"][name]
        found = result["models"]["ensemble"][name]
        assert abs(found["estimate"] - expected) < (found["high"] - found["low"]) / 4
    page = (tmp_path / "validation.html").read_text()
    assert "How far each input has shifted" in page
    assert "SIM-" not in page


def test_another_study_with_the_same_ids_is_scored_and_its_shift_shown(validate, risk_bundle):
    visits = simulate_cohort(SimulatorSettings(people=400, seed=2, snps=0)).visits
    visits["subject"] = visits["subject"].str.replace("SIM-2-", "SIM-1-")
    absent = risk_bundle.manifest.contract["measures"][-1]
    older = (
        visits.drop(columns=[absent, "death_age", "alive_age"]).copy().assign(age=visits["age"] + 7)
    )
    lines = validate(older).stdout.splitlines()
    header = next(number for number, line in enumerate(lines) if line.startswith("input"))
    assert lines[header + 1].split() == [absent, "-", "1.000"]
    name, shift, _ = lines[header + 2].split()
    assert (name, float(shift)) == ("age", pytest.approx(1, abs=0.25))


def test_away_from_the_training_data_overlap_is_said_to_be_unchecked(validate, tested, tmp_path):
    assert "Overlap with the training people was not checked" in validate(tested).stdout
    assert "was not checked" in (tmp_path / "validation.html").read_text()


def test_a_file_that_cannot_show_accuracy_is_refused_with_the_reason(validate, tested):
    assert "needs each visit's diagnosis" in validate(tested.assign(diagnosis=""), status=2).stderr
    assert "10 people with each outcome" in validate(tested.head(40), status=2).stderr
    assert "Check the units" in validate(tested.assign(icv=tested["icv"] / 1000), status=2).stderr


def test_in_its_workspace_one_visit_of_a_training_person_is_enough(workspace, cli):
    cohort = load_cohort(workspace / "data/03_primary/cohort")
    (study,) = define_studies(cohort, {"task": {"from_stage": "MCI"}}, {})
    complete = cohort.visits.iloc[study.train.rows].dropna(subset=list(cohort.measures))
    tested = cohort.visits[np.isin(cohort.histories.person, study.test.person)]
    write_csv(pd.concat([tested, complete.head(1)]), workspace / "other.csv")
    shutil.rmtree(workspace / "data/03_primary")  # as after a later run: DVC's cache still has it
    refusal = cli("validate", "other.csv", "--model", "mci_to_dementia", status=2).stderr
    assert f"recognises {complete['subject'].iloc[0]} by" in refusal
