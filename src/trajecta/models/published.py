"""The papers' soft-voting ensembles, each member tuned by its own grid search.

The SVM's support vectors and the nearest neighbours are training rows, and the model says so.
"""

from statistics import fmean
from typing import Any, Literal

import numpy as np
from pydantic import Field
from scipy.stats import rankdata
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import ParameterGrid, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from trajecta.arrays import Floats, Ints
from trajecta.errors import UserError
from trajecta.models.contract import Trained, TrainingSet
from trajecta.models.members import INNER_FOLDS, SoftVote, logistic, with_probabilities
from trajecta.models.trajectories import TrajectorySettings, fit_encoder

Member = Literal["logistic", "svm", "knn", "forest", "boosting"]
MEMBERS: dict[str, tuple[Member, ...]] = {
    "A": ("logistic", "svm"),
    "B": ("logistic", "svm", "knn", "forest", "boosting"),
}
GRIDS: dict[str, dict[str, list[Any]]] = {
    "logistic": {"C": [0.01, 0.1, 1, 10]},
    "svm": {"kernel": ["rbf", "poly", "sigmoid"], "C": [0.3, 3]},
    "knn": {"n_neighbors": [5, 15, 45], "metric": ["euclidean", "manhattan"]},
    "forest": {"max_depth": [3, 8]},
    "boosting": {"max_depth": [1, 3]},
}


class Settings(TrajectorySettings):
    paper: Literal["A", "B"] = "B"
    max_measures: int = Field(6, ge=1)
    # A member's entry replaces its default grid; the keys are scikit-learn's.
    grids: dict[Member, dict[str, list[Any]]] = {}  # noqa: RUF012
    grid_folds: int = Field(INNER_FOLDS, ge=2)
    max_points: int = Field(1500, ge=200)  # a kernel SVM's cost grows with the square of this


def fit(training: TrainingSet, settings: Settings, seed: int) -> Trained:
    encoder = fit_encoder(training, settings, extended=False, seed=seed)
    training = training.by_outcome(seed).at_most(settings.max_points, seed)
    features = encoder.encode(training.histories, training.points)["features"]
    labels, weights = training.labels, training.weights
    rng = np.random.default_rng(seed)

    # The search uses one row a person, as the papers do: one of their rarest likely outcome.
    rarest_first = np.lexsort((rng.random(len(labels)), np.bincount(labels)[labels], weights < 0.5))
    people = training.histories.person[training.points]
    searched = rarest_first[np.unique(people[rarest_first], return_index=True)[1]]
    fold_count = min(settings.grid_folds, np.bincount(labels[searched]).min())
    folds = training.take(searched).folds(max(fold_count, 2), seed)

    members = []
    for name in MEMBERS[settings.paper]:
        grid = settings.grids.get(name, GRIDS[name])
        member = _tuned(name, grid, features[searched], labels[searched], folds, seed)
        if name == "knn":
            members.append(member.fit(*_weighted_copies(features, labels, weights, rng)))
            continue
        if name == "svm":
            member = with_probabilities(member, training.folds(INNER_FOLDS, seed))
        members.append(member.fit(features, labels, weights))
    return SoftVote(encoder, members, holds_rows=True)


def _tuned(
    name: str, grid: dict[str, list[Any]], features: Floats, labels: Ints, folds: Ints, seed: int
) -> Any:
    trees = {"n_estimators": 50, "max_features": "sqrt", "random_state": seed}
    member = {
        "logistic": logistic(),
        "svm": SVC(),
        "knn": KNeighborsClassifier(metric="euclidean", algorithm="brute"),
        "forest": RandomForestClassifier(**trees),
        "boosting": GradientBoostingClassifier(subsample=0.7, **trees),
    }[name]
    if "n_neighbors" in grid:
        min_rows = int(len(folds) - np.bincount(folds).max())
        grid = grid | {"n_neighbors": sorted({min(k, min_rows) for k in grid["n_neighbors"]})}
    splits = list(PredefinedSplit(folds).split())

    def merit(setting: dict[str, Any]) -> float:
        member.set_params(**setting)
        return fmean(
            _merit(member.fit(features[seen], labels[seen]), features[unseen], labels[unseen])
            for seen, unseen in splits
        )

    try:
        return member.set_params(**max(ParameterGrid(grid), key=merit))
    except (ValueError, TypeError) as error:
        raise UserError(f"The grid search for {name} failed: {error}") from None


def _merit(member: Any, features: Floats, labels: Ints) -> float:
    """The AUC. The papers use accuracy on balanced groups; with few converters it tells nothing."""
    if len(member.classes_) > 2:
        return float(np.mean(member.predict(features) == labels))
    if hasattr(member, "decision_function"):
        scores = member.decision_function(features)
    else:
        scores = member.predict_proba(features)[:, 1]
    cases, controls = labels.sum(), (labels == 0).sum()
    return float((rankdata(scores) @ labels - cases * (cases + 1) / 2) / max(cases * controls, 1))


def _weighted_copies(
    features: Floats, labels: Ints, weights: Floats, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Rows repeated in proportion to their weights, which nearest neighbours cannot take.

    A slight jitter leaves no tied distances for scikit-learn and ONNX to break differently.
    """
    marks = (np.arange(len(labels)) + 0.5) * weights.mean()
    rows = np.searchsorted(np.cumsum(weights), marks)
    return features[rows] + rng.normal(0, 1e-5, features.shape), labels[rows]
