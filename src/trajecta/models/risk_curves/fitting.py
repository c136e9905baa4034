"""Fitting the three hazards to features by the illness-death likelihood."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.optimize import minimize

from trajecta.arrays import Floats, Ints
from trajecta.cohort.outcomes import Outcomes
from trajecta.models.risk_curves.completion import Completion, independence, last_assessed
from trajecta.models.risk_curves.curves import DEATH_ILL, ONSET
from trajecta.models.risk_curves.hazard_model import MIN_LOG_HAZARD, HazardModel, hazards_from
from trajecta.models.risk_curves.likelihood import log_likelihood
from trajecta.models.risk_curves.regression import HazardRegression, Terms, time_shapes

TYPICAL_HAZARD = 0.05  # a year; where the fit starts
BENT_FEATURES, PAIRED_FEATURES = 6, 4
KNOTS = (-1.0, 0.0, 1.0)  # standard deviations
COMPLETIONS = 2


def fit_hazards(
    features: Floats, person: Ints, outcomes: Outcomes, edges: Floats, personal: Ints, levels: Ints
) -> HazardModel:
    """From standardised features at each point, (points, features), and what followed.

    `personal` are the columns, such as age and sex, that are hardly penalised. The others' ridge
    penalties are estimated. Hazards may bend with the strongest of the columns in `levels`.
    """
    starts, width = edges[:-1], features.shape[1]
    events = outcomes.seen_ill & (outcomes.ill <= np.nanmedian(np.append(outcomes.ill, edges[-1])))
    strength = np.abs((events - events.mean()) @ features[:, levels])
    model = _bent(starts, width, levels[np.argsort(-strength, kind="stable")])
    design = model.design(features)
    centre = np.append(0, design[:, 1:].mean(axis=0))
    design -= centre

    transitions = 3 if outcomes.died.any() else 1
    terms = _terms(time_shapes(starts, edges[-1]), personal + 1, width, design.shape[1])
    fits = [HazardRegression(design, own, np.log(TYPICAL_HAZARD)) for own in terms[:transitions]]
    weight = independence(person, outcomes.seen_ill)
    _maximise_likelihood(fits, starts, outcomes, weight)

    # A point's own likelihood takes leaving to be unrelated to what happened after the point.
    # Outcomes completed from each person's last visit need no such assumption.
    last, owner = last_assessed(person, outcomes)
    for _ in range(COMPLETIONS):
        hazards = _hazards(fits, [fit.parameters for fit in fits])[last]
        completion = Completion(starts, hazards, outcomes.take(last), owner, outcomes.age)
        expected = completion.expected(edges)
        for k, fit in enumerate(fits[:DEATH_ILL]):
            fit.fit(weight * expected.events[:, k], weight * expected.exposure[:, k], adapt=False)

    coefficients = np.zeros((design.shape[1], 3, len(starts)))
    coefficients[0] = MIN_LOG_HAZARD
    for k, fit in enumerate(fits):
        coefficients[:, k] = fit.coefficients()
        coefficients[0, k] += fit.offset - centre @ coefficients[:, k]
    return replace(model, coefficients=coefficients)


def baseline_terms(shapes: Floats) -> list[Terms]:
    """A hazard's level and its course in time, which the data must earn the right to bend."""
    penalties = (0.1, 2, 30, 100)
    return [Terms(np.array([0]), *each) for each in zip(shapes, penalties, strict=True)]


def _bent(starts: Floats, width: int, ranked: Ints) -> HazardModel:
    axes = np.eye(width)
    hinges = [(axes[column], knot) for column in ranked[:BENT_FEATURES] for knot in KNOTS]
    for one, other in combinations(ranked[:PAIRED_FEATURES], 2):
        hinges += [((axes[one] + sign * axes[other]) / np.sqrt(2), 0.0) for sign in (1, -1)]
    directions = np.array([direction for direction, _ in hinges]).reshape(-1, width).T
    return HazardModel(starts, directions, np.array([knot for _, knot in hinges]), np.empty(0))


def _terms(shapes: Floats, personal: Ints, width: int, size: int) -> list[list[Terms]]:
    """For each transition. Onset has the richest model, and death after it the plainest."""
    linear, bent = np.arange(1, width + 1), np.arange(width + 1, size)
    level, trend = shapes[:2]
    shared = [*baseline_terms(shapes), Terms(personal, level, 4)]
    others = Terms(np.setdiff1d(linear, personal), level, 100, adapts=True)
    return [
        [*shared, others, Terms(bent, level, 300, True), Terms(linear, trend, 300, True)],
        [*shared, replace(others, penalty=1000)],
        [*shared, replace(others, penalty=1000)],
    ]


def _hazards(fits: list[HazardRegression], parameters: list[Floats]) -> Floats:
    own = [fit.hazards(values) for fit, values in zip(fits, parameters, strict=True)]
    never = hazards_from(np.full_like(own[ONSET], MIN_LOG_HAZARD))
    return np.stack([*own, never, never][:3], axis=1)


def _maximise_likelihood(
    fits: list[HazardRegression], starts: Floats, outcomes: Outcomes, weight: float
) -> None:
    """One round of EM sets the penalties and the scale, and L-BFGS goes on to the optimum."""
    # A visit without an assessment is not known to have been at risk.
    weights = weight * outcomes.assessed
    outcomes = replace(outcomes, well=np.maximum(outcomes.well, 0))
    start = _hazards(fits, [fit.parameters for fit in fits])
    _, expected = log_likelihood(start, starts, outcomes)
    events, exposure = (weights[:, None, None] * part for part in expected)
    for k, fit in enumerate(fits):
        fit.fit(events[:, k], exposure[:, k], adapt=True)
    scales = [np.linalg.inv(np.linalg.cholesky(fit.curvature)) for fit in fits]
    ends = np.cumsum([len(scale) for scale in scales])

    def parameters(steps: Floats) -> list[Floats]:
        parts = zip(fits, np.split(steps, ends[:-1]), scales, strict=True)
        return [fit.parameters + step @ scale for fit, step, scale in parts]

    def loss(steps: Floats) -> tuple[float, Floats]:
        own = parameters(steps)
        hazards = _hazards(fits, own)
        values, expected = log_likelihood(hazards, starts, outcomes)
        residuals = weights[:, None, None] * (expected.events - hazards * expected.exposure)
        penalty = sum(fit.penalties @ own[k] ** 2 for k, fit in enumerate(fits)) / 2
        slopes = [scales[k] @ fit.gradient(own[k], residuals[:, k]) for k, fit in enumerate(fits)]
        return float(penalty - weights @ values), -np.concatenate(slopes)

    stopping = {"gtol": 0.02, "ftol": 0, "maxiter": 60}  # in standard errors
    best = minimize(loss, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=stopping).x
    for fit, own in zip(fits, parameters(best), strict=True):
        fit.parameters = own
