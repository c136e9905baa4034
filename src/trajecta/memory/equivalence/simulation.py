"""Training and testing a population of agents, on every core."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.equivalence.choice import (
    all_test_trials,
    choice_probabilities,
    network_weights,
    relation_accuracy,
    stage_trials,
)
from trajecta.memory.equivalence.enhancement import TOLERANCE
from trajecta.memory.equivalence.parameters import SCALES, agent_parameters
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.protocol_files import load_protocol
from trajecta.memory.equivalence.result import Population
from trajecta.memory.equivalence.settings import AgentSettings
from trajecta.memory.equivalence.training import (
    MIN_SCALE,
    agent_seeds,
    make_schedule,
    train,
)
from trajecta.threads import map_threads

CHUNK_AGENTS = 128  # their networks stay in the processor's cache
CHUNK_STEPS = 50_000_000  # under a second, so that progress is reported and a stop is prompt


def simulate_equivalence(
    protocol: str | Path | Protocol | Mapping[str, Any] = "spencer_chase", **parameters: Any
) -> Population:
    """Simulate a protocol, given by built-in name, YAML file or value.

    `parameters` are the fields of `AgentSettings`.
    """
    protocol = load_protocol(protocol)
    return simulate(AgentSettings.parse({"protocol": protocol, **parameters}, "equivalence"))


def simulate(
    settings: AgentSettings,
    on_progress: Callable[[int], object] = lambda agents: None,
    threads: int | None = None,
) -> Population:
    """Train and test the agents.

    `on_progress` is called with the size of each finished batch, and may raise to stop the rest.
    """
    schedule, trials = make_schedule(settings.protocol), all_test_trials(settings.protocol)
    seeds, categories = agent_seeds(settings), len(settings.protocol.categories)
    networks = (settings.agents, schedule.stimuli, schedule.stimuli)
    h_values, weights = np.empty(networks), np.empty(networks)
    blocks = np.empty((settings.agents, len(schedule.stages)), np.int64)
    iterations = np.empty(settings.agents, np.int64)
    accuracy = np.empty((settings.agents, categories, categories))
    size, parameters = agents_per_chunk(settings), agent_parameters(settings)
    protocol = settings.protocol
    tests = [stage_trials(protocol, stage) for stage in protocol.stages if stage.test]
    test_accuracy = np.empty((settings.agents, len(tests)))

    def run_chunk(first: int) -> int:
        chunk = slice(first, first + size)
        own = parameters.take(chunk)
        h_values[chunk], blocks[chunk], h_at_tests = train(
            schedule, own, seeds[chunk], settings.max_blocks
        )
        weights[chunk], iterations[chunk] = network_weights(h_values[chunk], settings, own)
        accuracy[chunk] = relation_accuracy(weights[chunk], trials, settings, own.beta_t)
        for test, (asked, shares) in enumerate(tests):
            network, _ = network_weights(h_at_tests[:, test].copy(), settings, own)
            right = choice_probabilities(network, asked, settings, own.beta_t)[..., 0]
            test_accuracy[chunk, test] = right @ shares
        return len(seeds[chunk])

    for finished in map_threads(run_chunk, range(0, settings.agents, size), threads):
        on_progress(finished)

    mastered = blocks[:, -1] > 0
    tested = slice(None) if mastered.all() else mastered  # a slice copies nothing
    results: tuple[Array, ...] = h_values, weights, iterations, accuracy, test_accuracy
    return Population(
        settings, blocks, parameters.take(tested), *(result[tested] for result in results)
    )


def agents_per_chunk(settings: AgentSettings) -> int:
    return max(1, min(CHUNK_AGENTS, CHUNK_STEPS // worst_case_steps(settings)))


def worst_case_steps(settings: AgentSettings) -> int:
    """The most work that one agent can take, in steps that each cost about one exponential."""
    protocol = settings.protocol
    members, categories, stimuli = protocol.members, len(protocol.categories), len(protocol.stimuli)
    trials = sum(pair.trials for stage in protocol.stages for pair in protocol.pairs(stage))
    gamma = max(settings.gamma, SCALES["gamma"].high * ("gamma" in settings.spread))
    rescales_per_trial = math.log1p(-gamma) / math.log(MIN_SCALE)
    training = trials * settings.max_blocks * (members + rescales_per_trial * stimuli**2)

    products = categories if settings.method == "absorbing" else 3.0
    if settings.enhanced and settings.solver == "iterated" and settings.alpha > 0:
        # The change starts at 2 a row at most, and shrinks by alpha in each iteration.
        products += 2 * math.log(TOLERANCE / (2 * stimuli), settings.alpha)
    rotations = 1 if protocol.shown() == members else members - 1
    testing = categories**2 * protocol.classes * rotations * protocol.shown()
    for stage in protocol.stages:
        if stage.test:
            testing += len(protocol.pairs(stage)) * members * protocol.shown(stage)
    products *= 1 + sum(bool(stage.test or stage.delay) for stage in protocol.stages)
    # A multiply-add is a small part of a step; a test choice counts more for its memory.
    return math.ceil(training + products * stimuli**3 / 20 + 10 * testing)
