import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, LinearSVC

from tests.training.fitting import bundle_without_head, training_set
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.metrics.scores import score_predictions
from trajecta.models.estimators import build_estimator, describe_estimator, holds_rows
from trajecta.training.recipes import Recipe

BOOSTING = HistGradientBoostingClassifier(max_iter=30)
EXPORTED = {
    "boosting": BOOSTING,
    "scaled boosting": make_pipeline(StandardScaler(), PCA(5), BOOSTING),
    "forest": RandomForestClassifier(10, min_samples_leaf=10, class_weight={0: 1, 1: 2}),
    "no weights": LinearDiscriminantAnalysis(tol=0.3),
    "no probabilities": LinearSVC(C=0.01),
    "ridge": make_pipeline(SelectKBest(), "passthrough", RidgeClassifier()),
    "kernel": make_pipeline(RBFSampler(gamma=0.001), LogisticRegression()),
    "network": MLPClassifier((4,), solver="lbfgs", alpha=10, tol=0.05),
    "search": GridSearchCV(GaussianNB(), {"var_smoothing": [0.1, 1]}, cv=2),
    "vote": VotingClassifier(
        [("trees", BOOSTING), ("line", LogisticRegression(C=0.01))], voting="soft", weights=[1, 3]
    ),
    "support vectors": SVC(),
    "neighbours": KNeighborsClassifier(15),
}


def exported(study, estimator, **settings):
    return bundle_without_head(study, "classifier", **describe_estimator(estimator), **settings)


@pytest.mark.parametrize("name", EXPORTED)
def test_a_classifier_learns_and_its_graph_agrees(study, name):
    bundle = exported(study, EXPORTED[name])
    assert bundle.manifest.parity_error <= 1e-5
    assert bundle.manifest.holds_rows == (name in ("support vectors", "neighbours"))
    scores = RiskModel(bundle).scores(study.cohort.histories, study.test.rows)
    assert score_predictions(scores, study.test)["auc"] > 0.65


def test_boosting_three_classes_on_the_latest_values(study):
    study = replace(study, task=Task(kind="next_diagnosis"))
    bundle = exported(study, BOOSTING, features="last_visit", measures=["mmse"])
    assert bundle.manifest.contract["measures"] == ["mmse"]
    assert bundle.manifest.parity_error <= 1e-5


def test_the_seed_reaches_nested_estimators(study):
    forest = make_pipeline(PCA(5, svd_solver="randomized"), RandomForestClassifier(3))
    first, second = (Recipe.parse("classifier", describe_estimator(forest)) for _ in range(2))
    training = training_set(study)
    fitted = [recipe.fit(training, seed=1) for recipe in (first, second)]
    inputs = fitted[0].encoder.encode(training.histories, training.points)
    assert np.array_equal(*(own.probabilities(inputs) for own in fitted))


def test_one_without_a_converter_is_refused_with_the_reason(study):
    with pytest.raises(UserError, match=r"cannot be exported to ONNX.*LabelSpreading"):
        exported(study, LabelSpreading())


def test_drawn_outcomes_keep_the_share_who_convert(study):
    training = training_set(study).labelled()
    shares = [training.with_drawn_outcomes(seed).labels.mean() for seed in range(50)]
    assert np.mean(shares) == pytest.approx(training.prevalence[1], abs=0.005)


def test_rows_are_found_however_deep_they_lie():
    features, labels = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    for estimator, holds in [
        (BaggingClassifier(KNeighborsClassifier(), 2), True),
        (CalibratedClassifierCV(SVC()), True),
        (make_pipeline(Nystroem(n_components=5), GaussianNB()), True),
        (BaggingClassifier(GaussianNB(), 2), False),
    ]:
        assert holds_rows(estimator.fit(features, labels)) == holds


def test_an_estimator_comes_back_from_its_json():
    vote = VotingClassifier([(name[:4], EXPORTED[name]) for name in ("forest", "ridge", "network")])
    described = json.loads(json.dumps(describe_estimator(vote)))
    assert repr(build_estimator(described["class"], described["parameters"])) == repr(vote)
    with pytest.raises(UserError, match="could not be recorded"):
        describe_estimator(FunctionTransformer(np.tanh))


@pytest.mark.parametrize(
    ("path", "parameters", "message"),
    [
        ("collections.Counter", {}, "not a class path in scikit-learn"),
        ("sklearn.datasets.load_iris", {}, "Unknown estimator"),
        ("sklearn.ensembel.BaggingClassifier", {}, "Did you mean 'ensemble'"),
        ("sklearn.linear_model.Ridge", {}, "not a classifier"),
        ("sklearn.svm.SVC", {"c": 1, "gama": 1}, "Unknown parameter of SVC"),
        ("sklearn.pipeline.Pipeline", {}, "needs more parameters"),
        ("sklearn.pipeline.Pipeline", {"steps": [], "memory": "cache"}, "pickles"),
        (
            "sklearn.ensemble.BaggingClassifier",
            {"estimator": {"class": "collections.Counter"}},
            "not a class path",
        ),
    ],
)
def test_only_scikit_learns_classifiers_are_built(path, parameters, message):
    with pytest.raises(UserError, match=message):
        Recipe.parse("mine", {"family": "classifier", "class": path, "parameters": parameters})
