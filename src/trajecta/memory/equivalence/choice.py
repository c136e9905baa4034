"""The test phase: the network that an agent consults, and the choices that it makes from it."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from trajecta.arrays import Floats, Ints
from trajecta.memory.equivalence.enhancement import (
    enhance,
    enhance_by_iteration,
    localised_network,
    transition_matrix,
)
from trajecta.memory.equivalence.paths import path_weights
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.settings import Simulation


class Trials(NamedTuple):
    samples: Ints  # (trials,)
    comparisons: Ints  # (trials, shown)


def all_test_trials(protocol: Protocol) -> Trials:
    """Every relation's trials, row by row over the categories, with the right answer first.

    Where a trial shows only some of a category, the foils rotate so that each appears as often.
    """
    members, shown, categories = protocol.members, protocol.shown(), len(protocol.categories)
    rotations = 1 if shown == members else members - 1
    sample, comparison, member, rotation = np.indices(
        (categories, categories, protocol.classes, rotations)
    ).reshape(4, -1, 1)
    foils = (member + 1 + (rotation + np.arange(shown - 1)) % (members - 1)) % members
    return Trials(
        (sample * members + member).ravel(), comparison * members + np.hstack([member, foils])
    )


def network_weights(h_values: Floats, settings: Simulation) -> tuple[Floats, Ints]:
    """The weights that the test reads, and each agent's iterations (0 unless iterated)."""
    transitions = transition_matrix(h_values, settings.beta_h)
    no_iterations = np.zeros(len(h_values), np.int64)
    if not settings.enhanced:
        return path_weights(transitions, settings), no_iterations
    step = localised_network(transitions) if settings.method == "symmetric" else transitions
    if settings.solver == "iterated":
        return enhance_by_iteration(step, transitions, settings.alpha)
    return enhance(step, settings.alpha), no_iterations


def choice_probabilities(weights: Floats, trials: Trials, settings: Simulation) -> Floats:
    """(agents, trials, shown): the comparisons' shares of their weight, or chance if it is zero.

    After enhancement the shares go through a softmax with beta_t.
    """
    probabilities = np.empty((len(weights), *trials.comparisons.shape))
    _choose(weights, *trials, settings.enhanced, settings.beta_t, probabilities)
    return probabilities


def relation_accuracy(weights: Floats, trials: Trials, settings: Simulation) -> Floats:
    """(agents, categories, categories): the chance of a right answer in `all_test_trials`."""
    categories = len(settings.protocol.categories)
    right = choice_probabilities(weights, trials, settings)[..., 0]
    each = len(trials.samples) // categories**2
    total: Floats = np.einsum("asct->asc", right.reshape(-1, categories, categories, each))
    return total / each


@njit(cache=True, nogil=True, error_model="numpy")
def _choose(
    weights: Floats, samples: Ints, comparisons: Ints, softmax: bool, beta: float, chances: Floats
) -> None:
    shown = comparisons.shape[1]
    for agent in range(len(weights)):
        for trial in range(len(samples)):
            total = largest = 0.0
            for place in range(shown):
                weight = weights[agent, samples[trial], comparisons[trial, place]]
                chances[agent, trial, place] = weight
                total += weight
                largest = max(largest, weight)
            if softmax or total == 0:
                weight_sum, total = total, 0.0
                for place in range(shown):
                    gap = chances[agent, trial, place] - largest
                    odds = math.exp(beta * (gap / weight_sum)) if gap else 1.0
                    chances[agent, trial, place] = odds
                    total += odds
            for place in range(shown):
                chances[agent, trial, place] /= total
