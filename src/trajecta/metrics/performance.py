"""Several models' predictions for the same points, compared with intervals."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.points import Points
from trajecta.metrics.decisions import calibration_line, classification, net_benefit
from trajecta.metrics.resampling import Interval, intervals
from trajecta.metrics.scores import headline

COMPARED = ("auc", "brier")
# Widening can carry the limits of these past what is possible.
SHARES = ("auc", "mean_risk", "observed_risk", "accuracy", "precision", "recall", "f1")
Figures = dict[str, Interval]


@dataclass(frozen=True)
class Predictions:
    """Each by a model that had not seen the person."""

    points: Points
    by_model: dict[str, Floats]  # (points, classes)

    def take(self, which: Mask | Ints) -> "Predictions":
        by_model = {name: values[which] for name, values in self.by_model.items()}
        return Predictions(self.points.take(which), by_model)


def compare(
    predictions: Predictions,
    resamples: int,
    references: tuple[str, ...] = (),
    threshold: float | None = None,
    calibration: bool = False,
) -> dict[str, Figures]:
    """By model: the headline figures, and `auc_minus_NAME` and `brier_minus_NAME` for each of
    the `references`, paired within each resample."""

    def statistic(which: Ints, weights: Floats) -> dict[tuple[str, str], Floats]:
        chances = predictions.points.chances[which]
        found: dict[tuple[str, str], Floats] = {}
        for model, probabilities in predictions.by_model.items():
            own = probabilities[which]
            figures = headline(own, chances, weights)
            if calibration:
                figures |= calibration_line(own[:, 1], chances[:, 1], weights)
            if threshold is not None:
                figures |= _decisions(own, chances, weights, threshold)
            found |= {(model, name): figure for name, figure in figures.items()}
        return found | {
            (model, f"{name}_minus_{other}"): found[model, name] - found[other, name]
            for model in predictions.by_model
            for other in references
            for name in COMPARED
            if other in predictions.by_model and other != model
        }

    by_model: dict[str, Figures] = defaultdict(dict)
    for (model, name), interval in intervals(predictions.points, statistic, resamples).items():
        by_model[model][name] = interval.clip(0, 1) if name in SHARES else interval
    return dict(by_model)


def _decisions(
    probabilities: Floats, chances: Floats, weights: Floats, threshold: float
) -> dict[str, Floats]:
    """A conversion is called from the threshold up; among diagnoses, the likeliest is called."""
    classes = probabilities.shape[1]
    if classes > 2:
        return classification(probabilities.argmax(axis=1), chances, weights)
    risk, at = probabilities[:, 1], np.array([threshold])
    return classification((risk >= threshold).astype(int), chances, weights) | {
        "net_benefit": net_benefit(risk, chances[:, 1], weights, at)[:, 0],
        "net_benefit_of_all": net_benefit(np.ones(len(risk)), chances[:, 1], weights, at)[:, 0],
    }
