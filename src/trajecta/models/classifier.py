"""Any scikit-learn classifier or pipeline, named by its class path."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from trajecta.arrays import Floats
from trajecta.errors import UserError, unknown_name
from trajecta.features.encoder import Encoder
from trajecta.features.last_visit import LastVisitEncoder
from trajecta.models.contract import Trained, TrainingSet
from trajecta.models.estimators import build_estimator, estimators_in, holds_rows
from trajecta.models.members import INNER_FOLDS, SoftVote, with_probabilities
from trajecta.models.trajectories import TrajectorySettings, fit_encoder

if TYPE_CHECKING:
    from trajecta.models.graph_builder import GraphBuilder


class Settings(TrajectorySettings):
    model_config = ConfigDict(serialize_by_alias=True)

    path: str = Field(alias="class")
    parameters: dict[str, Any] = {}  # noqa: RUF012
    features: Literal["trajectory", "last_visit"] = "trajectory"
    max_points: int = Field(50_000, ge=200)

    @model_validator(mode="after")
    def _is_a_classifier(self) -> Self:
        estimator = build_estimator(self.path, self.parameters)
        try:
            classifies = is_classifier(estimator)
        except (AttributeError, TypeError, ValueError):  # its steps are not estimators
            classifies = False
        if not classifies:
            raise UserError(f"{self.path} is not a classifier, or a pipeline that ends in one.")
        return self

    @property
    def description(self) -> str:
        reads = "trajectory features" if self.features == "trajectory" else "the latest values"
        return f"scikit-learn's {self.path.rpartition('.')[2]} on {reads}."


@dataclass(frozen=True)
class Fitted:
    """A classifier after any other steps of its pipeline.

    All of them compute in double precision, and the classifier's input is rounded to single. The
    graph does the same, so its rounding cannot carry a value across a tree's split.
    """

    steps: Any  # a pipeline, or None
    classifier: Any
    n_features_in_: int

    @property
    def classes_(self) -> Any:
        return self.classifier.classes_

    def predict_proba(self, features: Floats) -> Any:
        if self.steps:
            features = self.steps.transform(_rounded(features))
        return self.classifier.predict_proba(_rounded(features))

    def add_to(self, graph: "GraphBuilder") -> str:
        from trajecta.models.graphs import add_classifier, add_transformer

        with graph.in_double("features") as features:
            transformed = add_transformer(graph, features, self.steps)
        return add_classifier(graph, graph.single(transformed), self.classifier)


def fit(training: TrainingSet, settings: Settings, seed: int) -> Trained:
    steps, classifier = _parts(settings, seed)
    sample = training.labelled().at_most(settings.max_points, seed)
    is_weighted = has_fit_parameter(classifier, "sample_weight")
    rows = sample.by_outcome(seed) if is_weighted else sample.with_drawn_outcomes(seed)
    encoder = _encoder(training, settings, seed)
    encoded = encoder.encode(rows.histories, rows.points)["features"]
    features = steps.fit_transform(_rounded(encoded), rows.labels) if steps else encoded
    if not hasattr(classifier, "predict_proba"):
        classifier = with_probabilities(classifier, rows.folds(INNER_FOLDS, seed))
    weights = {"sample_weight": rows.weights} if is_weighted else {}
    classifier.fit(_rounded(features), rows.labels, **weights)
    fitted = Fitted(steps, classifier, encoded.shape[1])
    return SoftVote(encoder, [fitted], holds_rows=holds_rows([steps, classifier]))


def _parts(settings: Settings, seed: int) -> tuple[Any, Any]:
    """The steps before the classifier, or None, and the classifier. Both are seeded."""
    estimator = build_estimator(settings.path, settings.parameters)
    for own in estimators_in(estimator):
        if getattr(own, "random_state", seed) is None:
            own.random_state = seed
    if not isinstance(estimator, Pipeline):
        return None, estimator
    steps = [step for step in estimator.steps[:-1] if step[1] not in (None, "passthrough")]
    return Pipeline(steps) if steps else None, estimator[-1]


def _encoder(training: TrainingSet, settings: Settings, seed: int) -> Encoder:
    if settings.features == "trajectory":
        return fit_encoder(training, settings, extended=True, seed=seed)
    sample = training.labelled().at_most(settings.max_points, seed)
    known = sample.histories.measures
    for name in set(settings.measures or ()).difference(known):
        raise unknown_name("measure", name, known)
    histories = sample.histories.with_measures(settings.measures or known)
    return LastVisitEncoder.fit(histories, sample.points)


def _rounded(features: Floats) -> Floats:
    return features.astype(np.float32).astype(np.float64)
