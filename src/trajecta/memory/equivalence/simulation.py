"""Training and testing a population of agents, on every core."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from trajecta.memory.equivalence.choice import all_test_trials, network_weights, relation_accuracy
from trajecta.memory.equivalence.enhancement import TOLERANCE
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.protocol_files import load_protocol
from trajecta.memory.equivalence.result import Population
from trajecta.memory.equivalence.settings import Simulation
from trajecta.memory.equivalence.training import (
    SMALLEST_SCALE,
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

    `parameters` are the fields of `Simulation`.
    """
    if isinstance(protocol, str | Path):
        protocol = load_protocol(protocol)
    return simulate(Simulation.parse({"protocol": protocol, **parameters}, "equivalence"))


def simulate(
    settings: Simulation,
    on_progress: Callable[[int], object] = lambda agents: None,
    threads: int | None = None,
) -> Population:
    """`on_progress` hears of each batch of finished agents, and may raise to stop the rest."""
    schedule, trials = make_schedule(settings.protocol), all_test_trials(settings.protocol)
    seeds, categories = agent_seeds(settings), len(settings.protocol.categories)
    networks = (settings.agents, schedule.stimuli, schedule.stimuli)
    h_values, weights = np.empty(networks), np.empty(networks)
    blocks = np.empty((settings.agents, len(schedule.stages)), np.int64)
    iterations = np.empty(settings.agents, np.int64)
    accuracy = np.empty((settings.agents, categories, categories))
    size = agents_per_chunk(settings)

    def run_chunk(first: int) -> int:
        chunk = slice(first, first + size)
        h_values[chunk], blocks[chunk] = train(schedule, settings, seeds[chunk])
        weights[chunk], iterations[chunk] = network_weights(h_values[chunk], settings)
        accuracy[chunk] = relation_accuracy(weights[chunk], trials, settings)
        return len(seeds[chunk])

    for finished in map_threads(run_chunk, range(0, settings.agents, size), threads):
        on_progress(finished)

    mastered = blocks[:, -1] > 0
    tested = slice(None) if mastered.all() else mastered  # a slice copies nothing
    return Population(
        settings, blocks, h_values[tested], weights[tested], iterations[tested], accuracy[tested]
    )


def agents_per_chunk(settings: Simulation) -> int:
    return max(1, min(CHUNK_AGENTS, CHUNK_STEPS // worst_case_steps(settings)))


def worst_case_steps(settings: Simulation) -> int:
    """The most work that one agent can take, in steps that each cost about one exponential."""
    protocol = settings.protocol
    members, categories, stimuli = protocol.members, len(protocol.categories), len(protocol.stimuli)
    trials = sum(pair.trials for stage in protocol.stages for pair in protocol.pairs(stage))
    rescales_per_trial = math.log1p(-settings.gamma) / math.log(SMALLEST_SCALE)
    training = trials * settings.max_blocks * (members + rescales_per_trial * stimuli**2)

    products = categories if settings.method == "absorbing" else 3.0
    if settings.enhanced and settings.solver == "iterated" and settings.alpha > 0:
        # The change starts at 2 a row at most, and shrinks by alpha in each iteration.
        products += 2 * math.log(TOLERANCE / (2 * stimuli), settings.alpha)
    rotations = 1 if protocol.shown() == members else members - 1
    testing = categories**2 * protocol.classes * rotations * protocol.shown()
    # A multiply-add is a small part of a step; a test choice counts more for its memory.
    return math.ceil(training + products * stimuli**3 / 20 + 10 * testing)
