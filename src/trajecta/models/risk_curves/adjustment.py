"""The change to a curve head that another site's outcomes support."""

import numpy as np
from scipy.special import expit

from trajecta.arrays import Floats, Ints, Mask
from trajecta.models.risk_curves.regression import HazardRegression, Terms, time_shapes

# Before its data is seen: the odds that a site differs at all and, if it does, by how much, as
# standard deviations of the change in the log hazard.
PRIOR_ODDS = 0.25
LEVEL_SD, SLOPE_SD, OTHER_SD = 0.7, 0.25, 0.15
DECAY_HORIZONS = 0.5  # the time, in horizons, over which a bin's weight falls by a factor of e


def bin_weights(events: Floats, person: Ints, seen: Mask, edges: Floats, horizon: float) -> Floats:
    """(bins,) the weights of one transition's `events`, (points, bins), and of its exposure.

    Early years count most. Later ones are largely filled in, and the same few people's onsets
    recur there from all their points, which would add bias and noise at the horizon. In all, the
    events weigh no more than the people in whom one was `seen`, (points,).
    """
    weights = np.exp(-(edges[1:] + edges[:-1]) / 2 / (DECAY_HORIZONS * horizon))
    own = np.bincount(person, events @ weights)
    people = max(len(np.unique(person[seen])), 1)
    # Kish's effective size is the lower where few onsets come early.
    return np.asarray(weights * min(people, own.sum() ** 2 / (own @ own)) / max(own.sum(), 1))


def fit_adjustment(
    inputs: Floats, hazards: Floats, events: Floats, exposure: Floats, edges: Floats
) -> tuple[Floats, float]:
    """What to add to one transition's log hazards, and the chance that the site differs.

    `inputs` are `head_inputs`. The model's `hazards` and the site's `events` and `exposure` are
    (points, bins), times `bin_weights`. The change is (1 + inputs, bins):
    the posterior mean over "the site is as the model says" and "it differs".
    """
    centre = np.append(0, np.average(inputs, axis=0, weights=(hazards * exposure).sum(axis=1)))
    design = np.column_stack([np.ones(len(inputs)), inputs]) - centre
    level, trend = time_shapes(edges[:-1], edges[-1])[:2]
    terms = [
        Terms(np.array([0]), level, LEVEL_SD**-2),
        Terms(np.array([1]), level, SLOPE_SD**-2),
        Terms(np.arange(2, design.shape[1]), level, OTHER_SD**-2),
        Terms(np.array([0, 1]), trend, OTHER_SD**-2),
    ]
    fit = HazardRegression(design, terms, np.log(hazards))
    fit.fit(events, exposure, adapt=False)

    # Laplace's approximation of the log Bayes factor.
    fitted = fit.hazards(fit.parameters)
    gain = np.vdot(events, np.log(fitted / hazards)) - np.vdot(exposure, fitted - hazards)
    narrowing = np.linalg.slogdet(fit.curvature)[1] - np.log(fit.penalties).sum()
    evidence = gain - (fit.penalties @ fit.parameters**2 + narrowing) / 2
    differs = float(expit(evidence + np.log(PRIOR_ODDS)))

    change = differs * fit.coefficients()
    change[0] -= centre @ change
    return change, differs
