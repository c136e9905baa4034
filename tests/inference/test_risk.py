import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.training.fitting import train
from trajecta.bundle.store import MANIFEST, read_bundle
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.models.members import SoftVote


@pytest.fixture(scope="module")
def model(leaderboard):
    return RiskModel(leaderboard.entries["last_visit"].bundle)


def someone(**columns):
    visits = {"subject": "s1", "age": [71.0, 72.0], "mmse": 28.0, "hippocampus": 7000.0}
    return Cohort(pd.DataFrame(visits | columns), "").histories


@pytest.mark.parametrize(
    "columns",
    [
        {"hippocampus": 7.0},
        {"hippocampus": 7e6},
        {"mmse": [28.0, 88.0]},
        {"icv": 1500.0},
        {"lh_entorhinal_thickness": 3200.0},
        {"age": [850.0, 862.0]},
    ],
)
def test_impossible_values_are_refused_by_name(model, columns):
    with pytest.raises(UserError, match=f"{next(iter(columns))} is .* subject s1"):
        model.predict(someone(**columns))


def test_input_with_none_of_the_measures_is_refused(model):
    with pytest.raises(UserError, match=r"None of the measures.*adas13"):
        model.predict(someone().with_measures(("weight",)))


def test_unusual_values_and_scanners_are_scored_and_flagged(model):
    predicted = model.predict(someone(mmse=3.0, scanner=["3T", "7T"]))
    (flags,) = predicted.flags
    assert 0 < predicted.columns["risk"][0] < 1
    assert "outside the training range: mmse" in flags
    assert "unseen scanner: 7T" in flags
    assert any(flag.startswith("missing: adas13") for flag in flags)


@pytest.mark.parametrize(
    ("diagnoses", "flagged"), [(["CN", "MCI"], 0), (["CN", None], 1), (None, 0)]
)
def test_someone_at_another_stage_than_the_models_is_flagged(model, diagnoses, flagged):
    (flags,) = model.predict(someone(diagnosis=diagnoses)).flags
    assert flags.count("diagnosed CN, and the model is for MCI") == flagged


def test_the_ensemble_reads_the_tests_though_regions_outnumber_them(risk_bundle):
    assert {"mmse", "adas13", "cdrsb"} <= set(risk_bundle.manifest.contract["measures"])


def test_everyone_in_the_cohort_can_be_scored(model, cohort):
    probabilities = model.probabilities(cohort.histories, cohort.histories.latest)
    assert np.isfinite(probabilities).all()


def test_a_graph_that_differs_from_its_model_is_refused(study, monkeypatch):
    honest = SoftVote.probabilities
    monkeypatch.setattr(SoftVote, "probabilities", lambda *given: honest(*given) + 3e-5)
    with pytest.raises(UserError, match="differs from the trained model"):
        train(study, "last_visit")


def test_any_changed_or_missing_file_is_named(risk_bundle, tmp_path):
    for name, content in risk_bundle.files.items():
        risk_bundle.write(tmp_path / "bundle")
        assert read_bundle(tmp_path / "bundle") == risk_bundle
        (tmp_path / "bundle" / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        with pytest.raises(UserError, match=f"{name} has changed"):
            read_bundle(tmp_path / "bundle")
        (tmp_path / "bundle" / name).unlink()
        with pytest.raises(UserError, match=f"{name} is missing"):
            read_bundle(tmp_path / "bundle")


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="Upgrade"):
        read_bundle(tmp_path)


def test_writing_never_replaces_other_files(risk_bundle, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(UserError, match="holds other files"):
        risk_bundle.write(tmp_path)
    assert (tmp_path / "thesis.txt").exists()


def test_a_falling_score_raises_the_risk(study):
    visits = study.cohort.visits[["subject", "age", "diagnosis", "mmse"]]
    on_mmse = replace(study, cohort=replace(study.cohort, visits=visits))
    model = RiskModel(train(on_mmse, "ensemble", trees=20).bundle)
    steady, falling = (
        model.predict(someone(age=[75.0, 76.0, 77.0], mmse=scores)).columns["risk"][0]
        for scores in ([29.0, 29, 29], [29.0, 25, 20])
    )
    assert falling > steady + 0.1
