"""What every family must do, whatever is inside it."""

from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import pytest
from onnxruntime import InferenceSession
from sklearn.svm import SVC

from tests.training.fitting import train, training_set
from trajecta import models
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.metrics.scores import score_predictions
from trajecta.models.members import SoftVote, with_probabilities
from trajecta.models.trajectories import TrajectorySettings, fit_encoder
from trajecta.training.recipes import Recipe

FAMILIES = {
    "last_visit": {},
    "ensemble": {"trees": 10, "degree": 2},
    "published": {"grids": {"forest": {"max_depth": [3]}, "boosting": {"max_depth": [1]}}},
    "hazards": {},
    "classifier": {"class": "sklearn.linear_model.LogisticRegression", "parameters": {"C": 0.01}},
    "snapshot": {},
    "cnn": {"members": 1, "epochs": 2},
    "autoencoder": {"members": 1, "epochs": 3},
}
TASKS = {"conversion": Task(from_stage="MCI"), "next_diagnosis": Task(kind="next_diagnosis")}
CASES = [(f, t) for f in FAMILIES for t in TASKS if (f, t) != ("hazards", "next_diagnosis")]


@pytest.fixture(scope="module")
def studies(study):
    return {name: replace(study, task=task) for name, task in TASKS.items()}


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def trained(request, studies):
    family, task = request.param
    study = studies[task]
    return study, train(study, family, **FAMILIES[family])


def test_learns_and_exports(trained):
    study, candidate = trained
    assert candidate.bundle.manifest.parity_error <= 1e-5
    assert candidate.out_of_fold.sum(axis=2) == pytest.approx(1, abs=1e-5)
    assert score_predictions(candidate.out_of_fold[0], study.train)["auc"] > 0.6


def test_later_visits_and_other_people_change_nothing(trained):
    study, candidate = trained
    model, histories = RiskModel(candidate.bundle), study.cohort.histories
    together = model.probabilities(histories, study.test.rows)
    for position in range(0, len(study.test), 17):
        point = study.test.rows[position : position + 1]
        rows = np.arange(len(histories.age))
        foreign = (rows > point) | (histories.person != histories.person[point])
        altered = replace(
            histories,
            values=np.where(foreign[:, None], histories.values * 1.5, histories.values),
            covariates=np.where(foreign[:, None], np.float32(0), histories.covariates),
            age=histories.age + foreign,
        )
        alone = histories.up_to(point)
        for risk in model.probabilities(altered, point), model.probabilities(alone, alone.latest):
            assert risk[0] == pytest.approx(together[position], abs=1e-6)


def test_every_family_is_held_to_this_contract():
    modules = (
        import_module(f"trajecta.models.{own.name}") for own in iter_modules(models.__path__)
    )
    assert {own.__name__.split(".")[-1] for own in modules if hasattr(own, "Settings")} == set(
        FAMILIES
    )


def test_a_risk_comes_with_its_curve(trained):
    study, candidate = trained
    assert RiskModel(candidate.bundle).has_curves == study.task.gives_risk
    assert (np.diff(candidate.over_time) >= 0).all()


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid", "linear"])
@pytest.mark.parametrize("classes", [2, 3])
def test_an_svm_of_many_support_vectors_is_exported_exactly(kernel, classes):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1200, 8)).astype(np.float32)
    labels = np.digitize(features[:, 0] + rng.normal(size=1200), [0, 1][: classes - 1])
    machine = with_probabilities(SVC(kernel=kernel, C=3), np.arange(1200) % 2).fit(features, labels)
    session = InferenceSession(SoftVote(None, [machine]).to_onnx().SerializeToString())
    (served,) = session.run(None, {"features": features})
    assert served == pytest.approx(machine.predict_proba(features), abs=2e-7)


def test_only_the_published_ensembles_hold_rows(trained):
    manifest = trained[1].bundle.manifest
    assert manifest.holds_rows == (manifest.contract["model"] == "published")


def test_unknown_family_and_setting_suggest_the_near_match():
    with pytest.raises(UserError, match="Did you mean 'ensemble'"):
        Recipe.parse("mine", {"family": "ensembel"})
    with pytest.raises(UserError, match=r"models\.ensemble.*Did you mean 'trees'"):
        Recipe.parse("ensemble", {"tres": 3})


def test_either_engine_gives_an_ensemble_the_same_features(study):
    training = training_set(study)
    features = [
        fit_encoder(
            training, TrajectorySettings(engine=engine, measures=["adas13"]), True, 0
        ).encode(training.histories, training.points)["features"]
        for engine in ("numba", "statsmodels")
    ]
    assert features[0] == pytest.approx(features[1], abs=0.02)
