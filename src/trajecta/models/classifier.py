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
class Transformed:
    """A classifier after a pipeline's other steps.

    Those are computed in double precision, so that the graph's rounding cannot cross a split.
    """

    steps: Any
    classifier: Any

    @property
    def n_features_in_(self) -> int:
        return int(self.steps.n_features_in_)

    @property
    def classes_(self) -> Any:
        return self.classifier.classes_

    def predict_proba(self, features: Floats) -> Any:
        transformed = self.steps.transform(features.astype(np.float64))
        return self.classifier.predict_proba(transformed.astype(np.float32))

    def add_to(self, graph: "GraphBuilder") -> str:
        from trajecta.models.graphs import add_classifier, add_transformer

        with graph.in_double("features") as features:
            transformed = add_transformer(graph, features, self.steps)
        return add_classifier(graph, graph.single(transformed), self.classifier)


def fit(training: TrainingSet, settings: Settings, seed: int) -> Trained:
    estimator = build_estimator(settings.path, settings.parameters)
    for own in estimators_in(estimator):
        if getattr(own, "random_state", seed) is None:
            own.random_state = seed
    parts = estimator.steps if isinstance(estimator, Pipeline) else [("classifier", estimator)]
    steps, classifier = (
        [part for part in parts[:-1] if part[1] not in (None, "passthrough")],
        parts[-1][1],
    )

    sample = training.labelled().at_most(settings.max_points, seed)
    is_weighted = has_fit_parameter(classifier, "sample_weight")
    rows = sample.by_outcome(seed) if is_weighted else sample.with_drawn_outcomes(seed)
    encoder: Encoder
    if settings.features == "trajectory":
        encoder = fit_encoder(training, settings, extended=True, seed=seed)
    else:
        encoder = _last_visit_encoder(sample, settings.measures)
    features = encoder.encode(rows.histories, rows.points)["features"]

    if steps:
        pipeline = Pipeline(steps)
        features = pipeline.fit_transform(features.astype(np.float64), rows.labels).astype("f4")
    if not hasattr(classifier, "predict_proba"):
        classifier = with_probabilities(classifier, rows.folds(INNER_FOLDS, seed))
    classifier.fit(features, rows.labels, **{"sample_weight": rows.weights} if is_weighted else {})
    member = Transformed(pipeline, classifier) if steps else classifier
    return SoftVote(encoder, [member], holds_rows=holds_rows([steps, classifier]))


def _last_visit_encoder(sample: TrainingSet, measures: tuple[str, ...] | None) -> Encoder:
    histories = sample.histories
    for name in set(measures or ()).difference(histories.measures):
        raise unknown_name("measure", name, histories.measures)
    return LastVisitEncoder.fit(
        histories.with_measures(measures or histories.measures), sample.points
    )
