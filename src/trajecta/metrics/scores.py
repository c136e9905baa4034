"""Accuracy at the horizon, against each point's chance of each outcome.

A point counts as a case by its chance of having converted, and as a control by the rest. Someone
who dies first is a control, so a risk is a cumulative incidence. `weights` may be (points,) or
(resamples, points); a figure that they cannot give is NaN.
"""

from itertools import permutations
from typing import Any

import numpy as np

from trajecta.arrays import Array, Floats
from trajecta.cohort.points import Points

Scores = dict[str, Any]


def ratio(top: Array, bottom: Array) -> Floats:
    quotient: Floats = top / np.where(bottom == 0, np.nan, bottom)
    return quotient


def weighted_mean(values: Array, weights: Floats) -> Floats:
    """`values` is (points,) or (points, columns)."""
    return ratio((weights @ values).T, weights.sum(axis=-1)).T


def auc(score: Floats, case: Array, weights: Floats) -> Floats:
    """The chance that a case outranks a control, ties counting half. `case` is from 0 to 1."""
    order = np.argsort(score)
    score, case, weights = score[order], np.asarray(case, float)[order], weights.take(order, -1)
    cases = weights * case
    controls = weights - cases
    itself = np.vecdot(cases, controls)  # no point is its own control
    if (ties := np.diff(score, prepend=-np.inf) == 0).any():
        starts = np.flatnonzero(~ties)
        cases, controls = (np.add.reduceat(own, starts, axis=-1) for own in (cases, controls))
    outranked = np.vecdot(cases, controls.cumsum(axis=-1)) - np.vecdot(cases, controls) / 2
    return ratio(outranked - itself / 2, cases.sum(axis=-1) * controls.sum(axis=-1) - itself)


def squared_errors(probabilities: Floats, chances: Floats) -> Floats:
    """(points,) what the Brier score averages. Beyond two classes, it sums over them."""
    errors: Floats = (probabilities - chances) ** 2 + chances * (1 - chances)
    return errors[:, 1] if probabilities.shape[1] == 2 else errors.sum(axis=1)


def brier_score(probabilities: Floats, points: Points) -> Floats:
    return weighted_mean(squared_errors(probabilities, points.chances), points.weights)


def headline(probabilities: Floats, chances: Floats, weights: Floats) -> dict[str, Floats]:
    """The figures that rank a model. Beyond two classes, `auc` is Hand and Till's."""
    brier = weighted_mean(squared_errors(probabilities, chances), weights)
    if probabilities.shape[1] == 2:
        return {
            "auc": auc(probabilities[:, 1], chances[:, 1], weights),
            "brier": brier,
            "mean_risk": weighted_mean(probabilities[:, 1], weights),
            "observed_risk": weighted_mean(chances[:, 1], weights),
        }
    labels = chances.argmax(axis=1)
    classes, right = range(probabilities.shape[1]), probabilities.argmax(axis=1) == labels
    against_one = []
    for case, control in permutations(classes, 2):
        pair = (labels == case) | (labels == control)
        against_one.append(auc(probabilities[pair, case], chances[pair, case], weights[..., pair]))
    recalls = [weighted_mean(right[labels == k], weights[..., labels == k]) for k in classes]
    return {
        "auc": _mean_of_known(against_one),
        "brier": brier,
        "accuracy": weighted_mean(right, weights),
        "balanced_accuracy": _mean_of_known(recalls),
    }


def score_predictions(probabilities: Floats, points: Points) -> Scores:
    """The task's headline figures. One that the points cannot give is None, with a `reason`."""
    if not points.weights.any():
        reason = "nobody here has a known outcome at the horizon"
        return dict.fromkeys(("auc", "brier", "mean_risk", "observed_risk")) | {"reason": reason}
    known = points.weights > 0
    labelled, truth, weights = probabilities[known], points.chances[known], points.weights[known]
    figures = headline(labelled, truth, weights)
    if len(points.classes) == 2:
        figures["mean_risk_all_points"] = probabilities[:, 1].mean()
        if not {0, 1} <= set(points.evidence):  # the chances would then rest on no seen event
            figures["auc"] = np.array(np.nan)
    else:
        against_rest = [auc(*pair, weights) for pair in zip(labelled.T, truth.T, strict=True)]
        figures["macro_auc"] = _mean_of_known(against_rest)
        figures["micro_auc"] = auc(labelled.ravel(), truth.ravel(), np.ones(truth.size))
    scores: Scores = {name: _number(figure) for name, figure in figures.items()}
    if scores["auc"] is None:
        scores["reason"] = "an AUC needs people with each outcome"
    return scores


def mean_scores(repeats: list[Scores]) -> Scores:
    """Each figure averaged over repeats of cross-validation."""
    return {
        key: first
        if isinstance(first, str)
        else _number(_mean_of_known([scores[key] for scores in repeats]))
        for key, first in repeats[0].items()
    }


def _mean_of_known(figures: list[Any]) -> Floats:
    stacked = np.array(figures, dtype=np.float64)
    return ratio(np.nansum(stacked, axis=0), (~np.isnan(stacked)).sum(axis=0))


def _number(figure: Floats) -> float | None:
    return None if np.isnan(figure) else float(figure)
