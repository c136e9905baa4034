"""The curve head: hazards from a family's score, with age and sex. It is the calibration."""

from dataclasses import replace

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.models.risk_curves.completion import Completion, independence
from trajecta.models.risk_curves.curves import DEATH_WELL, ONSET
from trajecta.models.risk_curves.fitting import TYPICAL_HAZARD, baseline_terms
from trajecta.models.risk_curves.hazard_model import MIN_LOG_HAZARD, HazardModel
from trajecta.models.risk_curves.regression import HazardRegression, Terms, time_shapes

KNOT_QUANTILES = (0.25, 0.5, 0.75, 0.95)


def fit_head(
    inputs: Floats, person: Ints, completion: Completion, edges: Floats, horizon: float
) -> HazardModel:
    """From `head_inputs` whose scores came from models that had not seen the person."""
    starts, width = edges[:-1], inputs.shape[1]
    # Rounded, so that no knot is a person's own score.
    knots = np.quantile(inputs[:, 0], KNOT_QUANTILES).round(1).astype(np.float64)
    directions = np.eye(width)[:, [0] * len(knots)]
    head = HazardModel(starts, directions, knots, np.empty(0))
    design = head.design(inputs)
    centre = np.append(0, design[:, 1:].mean(axis=0))

    shapes = time_shapes(starts, edges[-1])
    score, personal = np.array([1]), np.arange(2, width + 1)
    shared = [
        *baseline_terms(shapes),
        Terms(score, shapes[0], 0.3),
        Terms(score, shapes[1], 10),
        Terms(score, shapes[2], 100),
        Terms(np.arange(width + 1, design.shape[1]), shapes[0], 50),
    ]
    # The score allows for age and sex up to the horizon, so for onset they matter mainly after it.
    middles = (edges[1:] + starts) / 2
    later = np.maximum(middles - horizon, 0) / middles
    terms = {
        ONSET: [*shared, Terms(personal, shapes[0], 300, adapts=True), Terms(personal, later, 4)],
        DEATH_WELL: [*shared, Terms(personal, shapes[0], 4), Terms(personal, shapes[1], 50)],
    }
    events, exposure = completion.expected(edges)
    weight = independence(person, events[:, ONSET].sum(axis=1))
    coefficients = np.zeros((design.shape[1], 2, len(starts)))
    coefficients[0] = MIN_LOG_HAZARD
    for k in (ONSET, DEATH_WELL) if completion.outcomes.died.any() else (ONSET,):
        fit = HazardRegression(design - centre, terms[k], np.log(TYPICAL_HAZARD))
        fit.fit(weight * events[:, k], weight * exposure[:, k], adapt=True)
        coefficients[:, k] = fit.coefficients()
        coefficients[0, k] += fit.offset - centre @ coefficients[:, k]
    return replace(head, coefficients=coefficients)
