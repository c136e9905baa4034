"""A study's own covariates and stages, from training to the service."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.training.fitting import train
from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.explanation import strongest_effects
from trajecta.inference.prediction_log import PredictionLog
from trajecta.inference.risk import RiskModel
from trajecta.report.wording import question
from trajecta.serving.risk_messages import PeopleToExplain
from trajecta.serving.risks import ServedRisk
from trajecta.training.study import SplitSettings, Study

TASK = Task(from_stage="alive", to_stage="death")


def cohort_of(visits):
    covariates = ("smoking", "score")
    return Cohort(pd.DataFrame(visits), "own", stages=("alive", "death"), covariates=covariates)


@pytest.fixture(scope="module")
def study():
    """One visit each, and no measure. Smoking triples the hazard, and the score is signed."""
    rng, people = np.random.default_rng(0), 1500
    smoking, score = rng.choice(["never", "Current", "former"], people), rng.normal(size=people)
    smoking[:3] = "pipe"
    age = rng.uniform(60, 80, people)
    onset = age + rng.exponential(1 / (0.08 * 3.0 ** (smoking == "Current") * np.exp(score / 2)))
    visits = {
        "subject": np.arange(people).astype(str),
        "age": age,
        "smoking": smoking,
        "score": score,
    }
    ends = {
        "event_age": np.where(onset < age + 6, onset, np.nan),
        "followup_age": np.fmin(onset, age + 6),
    }
    return Study("death", TASK, cohort_of(visits | ends), SplitSettings(folds=2))


@pytest.fixture(scope="module", params=["last_visit", "ensemble", "hazards"])
def bundle(request, study):
    return train(study, request.param).bundle


def someone(smoking, score=0.0):
    return cohort_of({"subject": ["a"], "age": 70.0, "smoking": smoking, "score": score}).histories


def test_covariates_alone_give_the_true_risks(bundle):
    risks = [
        RiskModel(bundle).predict(someone(own)).columns["risk"][0] for own in ("never", "current")
    ]
    assert risks == pytest.approx(1 - np.exp(-0.24 * np.array([1, 3])), abs=0.07)


def test_a_signed_value_is_usual_and_a_rare_level_is_neither_stored_nor_trusted(bundle):
    model = RiskModel(bundle)
    assert model.predict(someone("never", -1.5)).flags == [[]]
    assert model.predict(someone("pipe")).flags == [
        ["category rare or unseen in training: smoking"]
    ]
    assert "pipe" not in str(bundle.manifest)
    with pytest.raises(UserError, match="score is 1e"):
        model.predict(someone("never", 1e6))


def test_the_service_reads_and_explains_them(bundle, tmp_path):
    person = {
        "subject": "a",
        "covariates": {"smoking": "CURRENT"},
        "visits": [{"age": 70, "score": 0.5}],
    }
    log, model = PredictionLog(tmp_path / "log", b"key"), RiskModel(bundle)
    (answer,) = ServedRisk(bundle).explain(PeopleToExplain(subjects=[person]), log).predictions
    histories = someone("current", 0.5)
    assert answer.risk == pytest.approx(model.predict(histories).columns["risk"][0], abs=1e-6)
    (effects,) = strongest_effects(model, histories, 5)
    assert [own.measure for own in answer.drivers] == [own.measure for own in effects]
    assert [own.measure for own in effects][:2] == ["smoking", "score"]
    assert log.input_hashes(bundle, histories)[0] in (tmp_path / "log").read_text()


def test_the_report_names_the_studys_own_event(study):
    assert question(study.task) == "From alive to death within 3 years"
    with pytest.raises(UserError, match="Did you mean 'death'"):
        len(replace(study, task=Task(from_stage="alive", to_stage="deaht")).points)


@pytest.mark.parametrize(
    ("name", "count"),
    [("rs1_a", 0), ("rs1_A(/G)", 0), ("rs1_G", 2), ("rs1_0", MISSING), ("rs1_2", MISSING)],
)
def test_a_genotype_is_flipped_only_for_another_allele(name, count):
    assert Genotypes((name,), np.zeros((1, 1), np.int8)).aligned(("rs1_A",)).counts[0, 0] == count
