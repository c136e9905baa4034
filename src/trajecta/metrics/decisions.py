"""Whether risks can be taken at face value and acted on. Weights are (resamples, points)."""

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.metrics.scores import ratio, weighted_mean
from trajecta.models.calibration import MIN_PROBABILITY

NEWTON_STEPS = 25
SETTLED = 1e-4  # the error left after such a step is about its square


def calibration_line(risk: Floats, case: Floats, weights: Floats) -> dict[str, Floats]:
    """Logistic regressions of the outcome on the risk's logit.

    The slope is 1 where risks are neither too extreme nor too timid. The intercept, fitted with the
    slope held at 1, is 0 where they are right on average and negative where they are too high.
    """
    risk = risk.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    logit = np.log(risk / (1 - risk))
    design = np.column_stack([np.ones(len(risk)), logit])
    slope = 1 + _logistic(design, logit, case, weights)[:, 1]
    return {
        "calibration_slope": slope if np.ptp(logit) else slope * np.nan,
        "calibration_intercept": _logistic(design[:, :1], logit, case, weights)[:, 0],
    }


def net_benefit(risk: Floats, case: Floats, weights: Floats, thresholds: Floats) -> Floats:
    """(resamples, thresholds) true positives, less false ones at the threshold's odds, a point."""
    worth = case[:, None] - (1 - case[:, None]) * thresholds / (1 - thresholds)
    return weighted_mean((risk[:, None] >= thresholds) * worth, weights)


def classification(called: Ints, chances: Floats, weights: Floats) -> dict[str, Floats]:
    """`confusion` is (resamples, true, called) shares; precision, recall and F1 are by class."""
    classes = chances.shape[1]
    cells = (chances[:, :, None] * np.eye(classes)[called, None]).reshape(len(called), -1)
    confusion = weighted_mean(cells, weights).reshape(-1, classes, classes)
    right = confusion.diagonal(axis1=1, axis2=2)
    true, said = confusion.sum(axis=2), confusion.sum(axis=1)
    return {
        "confusion": confusion,
        "accuracy": right.sum(axis=1),
        "precision": ratio(right, said),
        "recall": ratio(right, true),
        "f1": ratio(2 * right, true + said),
    }


def _logistic(design: Floats, offset: Floats, case: Floats, weights: Floats) -> Floats:
    """(resamples, terms) by Newton's method for all resamples at once; NaN where it diverges."""
    terms = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    # Resamples have nearly the optimum of their mean, and so take few steps from there.
    start = np.zeros((1, terms))
    if len(weights) > 1:
        start = np.nan_to_num(_logistic(design, offset, case, weights.mean(axis=0)[None]))
    coefficients, moving = start.repeat(len(weights), axis=0), np.arange(len(weights))
    observed, with_offset = weights @ (case[:, None] * design), np.vstack([design.T, offset])
    for _ in range(NEWTON_STEPS):
        # In place, since new (resamples, points) arrays would take much of the time.
        odds = -np.column_stack([coefficients[moving], np.ones(len(moving))]) @ with_offset
        np.exp(odds.clip(-30, 30, out=odds), out=odds)
        fitted = np.reciprocal(np.add(odds, 1, out=odds), out=odds)
        expected = weights[moving] * fitted
        gradient = observed[moving] - expected @ design
        expected *= np.subtract(1, fitted, out=fitted)
        curvature = (expected @ products).reshape(-1, terms, terms)
        step = np.linalg.solve(curvature + 1e-9 * np.eye(terms), gradient[..., None])[..., 0]
        size = np.abs(step).max(axis=1)
        coefficients[moving] += step / np.maximum(size, 1)[:, None]  # a long step overshoots
        moving = moving[size > SETTLED]
        if not len(moving):
            break
    coefficients[moving] = np.nan
    return coefficients
