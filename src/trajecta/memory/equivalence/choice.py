"""The test phase: the network that an agent consults, and the choices that it makes from it."""

import math
from typing import NamedTuple

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.memory.compiling import kernel, step
from trajecta.memory.equivalence.enhancement import (
    enhance,
    enhance_by_iteration,
    localised_network,
    transition_matrix,
)
from trajecta.memory.equivalence.parameters import AgentParameters
from trajecta.memory.equivalence.paths import path_weights
from trajecta.memory.equivalence.protocol import Protocol, Stage
from trajecta.memory.equivalence.settings import AgentSettings


class TrialArrays(NamedTuple):
    samples: Ints  # (trials,)
    comparisons: Ints  # (trials, shown)


def all_test_trials(protocol: Protocol) -> TrialArrays:
    """Every relation's trials, row by row over the categories, with the right answer first."""
    categories = len(protocol.categories)
    pairs = np.indices((categories, categories, protocol.classes)).reshape(3, -1).T
    return _pair_trials(pairs, protocol.members, protocol.shown())


def stage_trials(protocol: Protocol, stage: Stage) -> tuple[TrialArrays, Floats]:
    """A stage's distinct trials, with the right answer first, and each one's share of a block."""
    pairs = np.array(protocol.pairs(stage))
    trials = _pair_trials(pairs[:, :3], protocol.members, protocol.shown(stage))
    counts = pairs[:, 3].repeat(len(trials.samples) // len(pairs))
    return trials, counts / counts.sum()


def _pair_trials(pairs: Ints, members: int, shown: int) -> TrialArrays:
    """Where a trial shows only some of a category, the foils rotate so each appears as often."""
    rotations = 1 if shown == members else members - 1
    sample, comparison, member = pairs.repeat(rotations, axis=0).T[:, :, None]
    rotation = np.tile(np.arange(rotations), len(pairs))[:, None]
    foils = (member + 1 + (rotation + np.arange(shown - 1)) % (members - 1)) % members
    comparisons = comparison * members + np.hstack([member, foils])
    return TrialArrays((sample * members + member).ravel(), np.ascontiguousarray(comparisons))


def network_weights(
    h_values: Floats, settings: AgentSettings, parameters: AgentParameters
) -> tuple[Floats, Ints]:
    """The weights that the test reads, and each agent's iterations (0 unless iterated)."""
    transitions = transition_matrix(h_values, parameters.beta_h)
    no_iterations = np.zeros(len(h_values), np.int64)
    if not settings.enhanced:
        return path_weights(transitions, settings, parameters.theta), no_iterations
    walk = localised_network(transitions) if settings.method == "symmetric" else transitions
    if settings.solver == "iterated":
        return enhance_by_iteration(walk, transitions, parameters.alpha)
    return enhance(walk, parameters.alpha), no_iterations


def choice_probabilities(
    weights: Floats, trials: TrialArrays, settings: AgentSettings, beta_t: Floats
) -> Floats:
    """(agents, trials, shown): the comparisons' shares of their weight, or chance if it is zero.

    After enhancement the shares go through a softmax with each agent's `beta_t`.
    """
    probabilities = np.empty((len(weights), *trials.comparisons.shape))
    _every_agent_chooses(weights, *trials, settings.enhanced, beta_t, probabilities)
    return probabilities


def relation_accuracy(
    weights: Floats, trials: TrialArrays, settings: AgentSettings, beta_t: Floats
) -> Floats:
    """(agents, categories, categories): the chance of a right answer in `all_test_trials`."""
    categories = len(settings.protocol.categories)
    right = choice_probabilities(weights, trials, settings, beta_t)[..., 0]
    each = len(trials.samples) // categories**2
    total: Floats = np.einsum("asct->asc", right.reshape(-1, categories, categories, each))
    return total / each


@kernel
def trial_probabilities(
    weights: Floats,
    tests: Ints,
    networks: Ints,
    samples: Ints,
    comparisons: Ints,
    softmax: bool,
    beta: Floats,
    chances: Floats,
) -> None:
    """Fill the rows `tests` of `chances`, each from its own one of `networks`."""
    for trial in tests:
        network, shown = networks[trial], comparisons.shape[1]
        while comparisons[trial, shown - 1] < 0:
            shown -= 1
        row = weights[network, samples[trial]]
        _choose(row, comparisons[trial, :shown], softmax, beta[network], chances[trial])


@kernel
def _every_agent_chooses(
    weights: Floats, samples: Ints, comparisons: Ints, softmax: bool, beta: Floats, chances: Floats
) -> None:
    for agent in range(len(weights)):
        for trial in range(len(samples)):
            row = weights[agent, samples[trial]]
            _choose(row, comparisons[trial], softmax, beta[agent], chances[agent, trial])


@step
def _choose(
    weights: Floats, comparisons: Ints, softmax: bool, beta: float, chances: Floats
) -> None:
    total = largest = 0.0
    for place in range(len(comparisons)):
        chances[place] = weight = weights[comparisons[place]]
        total += weight
        largest = max(largest, weight)
    if softmax or total == 0:
        weight_sum, total = total, 0.0
        for place in range(len(comparisons)):
            gap = chances[place] - largest
            chances[place] = odds = math.exp(beta * (gap / weight_sum)) if gap else 1.0
            total += odds
    for place in range(len(comparisons)):
        chances[place] /= total
