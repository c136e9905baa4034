"""The earlier model's tests, which derive a relation by following trained links (Section 2.2)."""

import numpy as np
from numba import njit

from trajecta.arrays import Floats
from trajecta.memory.equivalence.settings import AgentSettings


def path_weights(transitions: Floats, settings: AgentSettings, theta: Floats) -> Floats:
    """For each sample, the probability of choosing each stimulus within its category.

    A sample with links into the category uses those. Any other follows paths, and memory
    sharpness mixes the outcome with a uniform choice.
    """
    agents, stimuli, _ = transitions.shape
    members = settings.protocol.members
    walk = _shares(transitions * (1 - np.eye(stimuli)), 0)  # that model has no self loops
    if settings.method == "max_product":
        reached = walk
        _best_paths(reached)
    else:
        reached = np.empty(walk.shape)
        _absorb(walk, members, reached, np.empty((stimuli, stimuli)))

    by_category = (agents, stimuli, stimuli // members, members)
    direct = _shares(transitions.reshape(by_category), 0)
    derived = _shares(reached.reshape(by_category), 1 / members)
    theta = theta[:, None, None, None]
    derived = theta * derived + (1 - theta) / members
    return np.where(direct.any(axis=-1, keepdims=True), direct, derived).reshape(walk.shape)


def _shares(weights: Floats, otherwise: float) -> Floats:
    total = weights.sum(axis=-1, keepdims=True)
    shares: Floats = np.full(weights.shape, float(otherwise))
    np.divide(weights, total, out=shares, where=total > 0)
    return shares


@njit(cache=True, nogil=True)
def _best_paths(best: Floats) -> None:
    """Floyd-Warshall on products of probabilities, in place."""
    stimuli = best.shape[1]
    for agent in range(len(best)):
        for via in range(stimuli):
            for row in range(stimuli):
                to_via = best[agent, row, via]
                if to_via > 0:
                    for column in range(stimuli):
                        through = to_via * best[agent, via, column]
                        best[agent, row, column] = max(best[agent, row, column], through)


@njit(cache=True, nogil=True, error_model="numpy")
def _absorb(walk: Floats, members: int, reached: Floats, chain: Floats) -> None:
    """Where a walk first enters each category, found by removing the other states one by one.

    Unlike a linear solve, this holds when a category cannot be reached.
    """
    stimuli = len(chain)
    for agent in range(len(walk)):
        for first in range(0, stimuli, members):
            for row in range(stimuli):
                for column in range(stimuli):
                    absorbing = first <= row < first + members
                    chain[row, column] = 0.0 if absorbing else walk[agent, row, column]
            for removed in range(stimuli):
                chain[removed, removed] = onward = 0.0
                for column in range(stimuli):
                    onward += chain[removed, column]
                if onward == 0:
                    continue
                for column in range(stimuli):
                    chain[removed, column] /= onward
                for row in range(stimuli):
                    share, chain[row, removed] = chain[row, removed], 0.0
                    if share > 0:
                        for column in range(stimuli):
                            chain[row, column] += share * chain[removed, column]
            for row in range(stimuli):
                for column in range(first, first + members):
                    reached[agent, row, column] = chain[row, column]
