"""Network enhancement: diffusion that forms derived relations from the trained ones.

Every matrix here is (agents, stimuli, stimuli), and every parameter has one value an agent.
"""

import math

import numpy as np
from numba import njit

from trajecta.arrays import Floats, Ints

TOLERANCE = 1e-4  # the paper's, on the summed absolute change


def transition_matrix(h_values: Floats, beta_h: Floats) -> Floats:
    """P: a softmax over each row's non-zero links and a self loop as strong as the strongest."""
    transitions = np.zeros(h_values.shape)
    _fill_transitions(h_values, beta_h, transitions)
    return transitions


def localised_network(transitions: Floats) -> Floats:
    """T (Eq. 2.4), with every stimulus as a neighbour: symmetric and doubly stochastic."""
    localised: Floats = (transitions / transitions.sum(axis=1, keepdims=True)) @ transitions.mT
    return localised


def enhance(step: Floats, alpha: Floats) -> Floats:
    """The limit (1 - alpha) S (I - alpha S^2)^-1, where S is P or T (Eq. 3.2 and 3.3)."""
    weights = (1 - alpha[:, None, None]) * step
    _solve(step, alpha, weights, np.empty(step.shape[1:]))
    return weights


def enhance_by_iteration(step: Floats, start: Floats, alpha: Floats) -> tuple[Floats, Ints]:
    """W <- alpha S W S + (1 - alpha) S (Eq. 2.5 and 3.1), and the iterations each agent took."""
    weights, iterations = np.empty(start.shape), np.zeros(len(start), np.int64)
    alpha = alpha[:, None, None]
    active, current, restart = np.arange(len(start)), start, (1 - alpha) * step
    while len(active):
        following = step @ current @ step
        following *= alpha
        following += restart
        iterations[active] += 1
        moving = np.abs(following - current).sum(axis=(1, 2)) > TOLERANCE
        current = following
        if not moving.all():
            weights[active] = current
            active, current = active[moving], current[moving]
            step, restart, alpha = step[moving], restart[moving], alpha[moving]
    return weights, iterations


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_transitions(h: Floats, beta: Floats, transitions: Floats) -> None:
    stimuli = h.shape[1]
    for agent in range(len(h)):
        for row in range(stimuli):
            largest = -np.inf
            for column in range(stimuli):
                if h[agent, row, column] != 0:
                    largest = max(largest, h[agent, row, column])
            total = transitions[agent, row, row] = 1.0
            for column in range(stimuli):
                if h[agent, row, column] != 0:
                    odds = math.exp(beta[agent] * (h[agent, row, column] - largest))
                    transitions[agent, row, column] = odds
                    total += odds
            for column in range(stimuli):
                transitions[agent, row, column] /= total


@njit(cache=True, nogil=True, error_model="numpy")
def _solve(step: Floats, alpha: Floats, weights: Floats, system: Floats) -> None:
    """Replace `weights` by (I - alpha S^2)^-1 `weights`.

    The system is diagonally dominant with no positive entry off the diagonal. Elimination
    therefore needs no pivoting and only adds like signs there, which keeps the relative accuracy
    of the minute weights that decide distant relations. Most entries are zero and are skipped.
    """
    stimuli = len(system)
    for agent in range(len(step)):
        for row in range(stimuli):
            for column in range(stimuli):
                system[row, column] = 0.0
            system[row, row] = 1.0
            for via in range(stimuli):
                factor = alpha[agent] * step[agent, row, via]
                if factor != 0:
                    for column in range(stimuli):
                        system[row, column] -= factor * step[agent, via, column]
        # Later categories are the leaves of a training structure; taking them first fills least.
        for pivot in range(stimuli - 1, 0, -1):
            for row in range(pivot):
                if system[row, pivot] != 0:
                    factor = system[row, pivot] / system[pivot, pivot]
                    for column in range(pivot):
                        system[row, column] -= factor * system[pivot, column]
                    for column in range(stimuli):
                        weights[agent, row, column] -= factor * weights[agent, pivot, column]
        for row in range(stimuli):
            for known in range(row):
                factor = system[row, known]
                if factor != 0:
                    for column in range(stimuli):
                        weights[agent, row, column] -= factor * weights[agent, known, column]
            factor = 1 / system[row, row]
            for column in range(stimuli):
                weights[agent, row, column] *= factor
