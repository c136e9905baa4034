"""Accuracy at the horizon, weighted for censoring.

A person who dies first has a known outcome, no conversion, so a risk is a cumulative incidence.
"""

from typing import Any

import numpy as np

from trajecta.arrays import Floats, Mask
from trajecta.cohort.points import Points

Scores = dict[str, Any]


def weighted_auc(score: Floats, is_case: Mask, weights: Floats) -> float | None:
    """The chance that a case outranks a control, ties counting half. None without both."""
    levels, level = np.unique(score, return_inverse=True)
    cases = np.bincount(level, weights * is_case, len(levels))
    controls = np.bincount(level, weights * ~is_case, len(levels))
    pairs = cases.sum() * controls.sum()
    return float(cases @ (np.cumsum(controls) - controls / 2) / pairs) if pairs else None


def score_predictions(probabilities: Floats, points: Points) -> Scores:
    """The task's headline figures. One that the points cannot give is None, with a `reason`."""
    score = _conversion_scores if len(points.classes) == 2 else _diagnosis_scores
    if not points.weights.any():
        reason = "nobody here has a known outcome at the horizon"
        return dict.fromkeys(("auc", "brier", "mean_risk", "observed_risk")) | {"reason": reason}
    scores = score(probabilities, points)
    if scores["auc"] is None:
        scores["reason"] = "an AUC needs people with each outcome"
    return scores


def _conversion_scores(probabilities: Floats, points: Points) -> Scores:
    risk, converted, weights = probabilities[:, 1], points.label == 1, points.weights
    return {
        "auc": weighted_auc(risk, converted, weights),
        "brier": float(np.average((risk - converted) ** 2, weights=weights)),
        # Weighted like the observed risk, so that both describe the same people. Where the plain
        # mean is higher, those lost to follow-up were at more risk than those who stayed.
        "mean_risk": float(np.average(risk, weights=weights)),
        "mean_risk_all_points": float(risk.mean()),
        "observed_risk": float(np.average(converted, weights=weights)),
    }


def _diagnosis_scores(probabilities: Floats, points: Points) -> Scores:
    """`auc` is Hand and Till's multi-class AUC, and `brier` sums over the classes."""
    known = points.label >= 0
    probabilities, labels = probabilities[known], points.label[known]
    classes = range(len(points.classes))
    truth, ones = labels[:, None] == classes, np.ones(len(labels))
    right = probabilities.argmax(axis=1) == labels
    against_rest = [weighted_auc(probabilities[:, k], truth[:, k], ones) for k in classes]
    against_one = [
        weighted_auc(probabilities[:, k], truth[:, k], ones * (truth[:, k] | truth[:, other]))
        for k in classes
        for other in classes
        if other != k
    ]
    return {
        "auc": _mean(against_one),
        "macro_auc": _mean(against_rest),
        "micro_auc": weighted_auc(probabilities.ravel(), truth.ravel(), np.ones(truth.size)),
        "brier": float(((probabilities - truth) ** 2).sum(axis=1).mean()),
        "accuracy": float(right.mean()),
        "balanced_accuracy": _mean([right[labels == k].mean() for k in np.unique(labels)]),
    }


def mean_scores(repeats: list[Scores]) -> Scores:
    """Each figure averaged over repeats of cross-validation."""
    return {
        key: first if isinstance(first, str) else _mean([scores[key] for scores in repeats])
        for key, first in repeats[0].items()
    }


def _mean(figures: list[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return float(np.mean(known)) if known else None
