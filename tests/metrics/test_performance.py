from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn import metrics

from tests.metrics.kaplan_meier import censoring_weights
from tests.metrics.known_risks import known_risks
from trajecta.cohort.points import Points
from trajecta.metrics import resampling
from trajecta.metrics.decisions import calibration_line, classification
from trajecta.metrics.performance import Predictions, compare
from trajecta.metrics.scores import auc as our_auc
from trajecta.metrics.scores import score_predictions

REFERENCE = Path(__file__).with_name("reference")
THRESHOLD = 0.3


def figures(predictions, resamples=200):
    found = compare(predictions, resamples, ("last_visit",), THRESHOLD, calibration=True)
    return next(iter(found.values()))


@pytest.fixture(scope="module")
def large():
    return known_risks(100_000, seed=0)


@pytest.fixture(scope="module")
def uncensored(large):
    predictions, converts = large
    risk, noisy = (values[:, 1] for values in predictions.by_model.values())
    auc, brier = metrics.roc_auc_score(converts, risk), metrics.brier_score_loss(converts, risk)
    worth = np.where(converts, 1, -THRESHOLD / (1 - THRESHOLD))
    return {
        "auc": auc,
        "brier": brier,
        "observed_risk": converts.mean(),
        "calibration_slope": 1,
        "calibration_intercept": 0,
        "net_benefit": np.mean(worth * (risk >= THRESHOLD)),
        "accuracy": np.mean(converts == (risk >= THRESHOLD)),
        "auc_minus_last_visit": auc - metrics.roc_auc_score(converts, noisy),
        "brier_minus_last_visit": brier - metrics.brier_score_loss(converts, noisy),
    }


def test_figures_and_their_spread_agree_with_r():
    people, horizon = pd.read_csv(REFERENCE / "people.csv"), 3.05
    time, status = people["time"].to_numpy(), people["status"].to_numpy()
    label = np.where(time > horizon, 0, np.array([-1, 1, 0])[status])
    everyone = np.arange(len(people))
    points = Points.labelled(everyone, everyone, label, horizon, ("no", "yes"))
    points = replace(points, weights=censoring_weights(time, status == 0, horizon))
    by_model = {n: np.column_stack([1 - people[n], people[n]]) for n in ("model", "last_visit")}
    found = figures(Predictions(points, by_model), resamples=2000)
    for name, value, error in pd.read_csv(REFERENCE / "scores.csv").itertuples(index=False):
        estimate, low, high = found[name]
        assert estimate == pytest.approx(value, abs=1e-6), name
        assert np.isnan(error) or (high - low) / 3.92 == pytest.approx(error, rel=0.1), name


def test_chances_recovers_the_uncensored_figures(large, uncensored):
    predictions, converts = large
    points, found = predictions.points, figures(predictions)
    assert (points.label < 0).mean() > 0.25
    for name, value in uncensored.items():
        allowed = 0.025 if name.startswith("calibration") else 0.003
        assert found[name][0] == pytest.approx(value, abs=allowed), name
    # Leaving out those who were lost would not have done.
    assert converts[points.label >= 0].mean() > uncensored["observed_risk"] + 0.02


def test_intervals_cover_the_truth_at_least_95_times_in_100(uncensored):
    samples = [figures(known_risks(300, seed)[0]) for seed in range(1, 151)]
    covered = {
        name: np.mean([found[name][1] <= value <= found[name][2] for found in samples])
        for name, value in uncensored.items()
    }
    assert min(covered.values()) > 0.88, covered
    # The widening allows for an estimated reference, and these chances come from the true one.
    assert 0.95 < np.mean(list(covered.values())) < 0.995, covered


def test_repeating_each_persons_visits_does_not_narrow_an_interval():
    predictions, _ = known_risks(300, seed=1)
    repeated = predictions.take(np.arange(len(predictions.points)).repeat(4))
    np.testing.assert_allclose(figures(repeated)["auc"], figures(predictions)["auc"], atol=1e-3)


def test_a_sample_of_a_large_cohort_gives_the_same_spread(monkeypatch):
    predictions, _ = known_risks(3000, seed=2)
    whole = figures(predictions, 400)
    monkeypatch.setattr(resampling, "MAX_PEOPLE", 750)
    scaled = figures(predictions, 400)
    for name in ("auc", "brier", "auc_minus_last_visit"):
        assert scaled[name][0] == whole[name][0]
        assert np.ptp(scaled[name]) == pytest.approx(np.ptp(whole[name]), rel=0.2)


def test_figures_that_need_events_are_undefined_without_them():
    predictions, _ = known_risks(300, seed=1)
    found = figures(predictions.take(predictions.points.chances[:, 1] == 0))
    assert np.isnan([found["auc"], found["calibration_intercept"]]).all()
    assert np.isfinite(found["brier"]).all()


@given(st.integers(0, 10_000), st.floats(0.3, 3), st.floats(-3, 3))
def test_calibration_agrees_with_statsmodels(seed, stretch, shift):
    rng = np.random.default_rng(seed)
    score, weights = rng.normal(0, 1, 200), rng.uniform(0, 2, (3, 200))
    is_case = rng.random(200) < 1 / (1 + np.exp(-score))
    risk = (1 / (1 + np.exp(-stretch * score - shift))).clip(1e-3, 1 - 1e-3)
    found = calibration_line(risk, is_case, weights)
    options = {"family": sm.families.Binomial(), "var_weights": weights[2]}
    slope = sm.GLM(is_case, sm.add_constant(logit(risk)), **options).fit().params[1]
    intercept = sm.GLM(is_case, np.ones(200), offset=logit(risk), **options).fit().params[0]
    assert found["calibration_slope"][2] == pytest.approx(slope, abs=1e-5)
    assert found["calibration_intercept"][2] == pytest.approx(intercept, abs=1e-5)


@given(st.integers(0, 10_000), st.integers(2, 3))
def test_classification_and_auc_agree_with_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    (labels, called), weights = rng.integers(classes, size=(2, 80)), rng.uniform(0, 2, 80)
    found = classification(called, np.eye(classes)[labels], weights[None])
    expected = metrics.precision_recall_fscore_support(labels, called, sample_weight=weights)
    np.testing.assert_allclose([found[n][0] for n in ("precision", "recall", "f1")], expected[:3])
    confusion = metrics.confusion_matrix(labels, called, sample_weight=weights, normalize="all")
    np.testing.assert_allclose(found["confusion"][0], confusion)
    auc = metrics.roc_auc_score(labels == 1, called, sample_weight=weights)
    assert our_auc(called, labels == 1, weights) == pytest.approx(auc)


def test_scores_for_three_diagnoses_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities, labels = rng.dirichlet(np.ones(3), 200), rng.integers(3, size=200)
    rows = np.arange(200)
    points = Points.labelled(rows, rows, labels, 1, ("a", "b", "c"))
    scores = score_predictions(probabilities, points)
    expected = {
        "auc": metrics.roc_auc_score(labels, probabilities, multi_class="ovo"),
        "macro_auc": metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
        "brier": metrics.brier_score_loss(labels, probabilities),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, probabilities.argmax(axis=1)),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
