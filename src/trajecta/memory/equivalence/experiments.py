"""Sweeps over parameters, and the paper's seven experiments as sweeps."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from trajecta.arrays import Floats
from trajecta.errors import UserError
from trajecta.memory.equivalence.enhancement import localised_network, transition_matrix
from trajecta.memory.equivalence.settings import AgentSettings
from trajecta.memory.equivalence.simulation import simulate
from trajecta.memory.equivalence.summary import summarise
from trajecta.parallel import run_jobs

MAX_CONDITIONS = 100

Condition = Mapping[str, Any]  # the parameters that differ from the shared ones


class PaperExperiment(NamedTuple):
    title: str
    shared: Condition
    conditions: list[Condition]


class ConditionResult(NamedTuple):
    """One condition's results."""

    label: str
    summary: dict[str, Any]
    stimuli: list[str]
    networks: dict[str, Floats]  # means over the tested agents; empty if there are none


def grid(values: Mapping[str, Sequence[Any]]) -> list[Condition]:
    """Every combination of the parameters' values."""
    combinations = list(itertools.islice(itertools.product(*values.values()), MAX_CONDITIONS + 1))
    if len(combinations) > MAX_CONDITIONS:
        raise UserError(f"A sweep takes up to {MAX_CONDITIONS} combinations. Vary fewer values.")
    return [dict(zip(values, combination, strict=True)) for combination in combinations]


_BOTH = ["directed", "symmetric"]
EXPERIMENTS = {
    1: PaperExperiment("Step by step", {"alpha": 0.7}, grid({"method": _BOTH})),
    2: PaperExperiment(
        "Isolating symmetry and transitivity",
        {},
        grid({"k": [0.01], "method": _BOTH}) + grid({"alpha": [0], "method": _BOTH}),
    ),
    3: PaperExperiment("The effect of beta_h", {}, grid({"beta_h": [0.2, 0.1, 0.05]})),
    4: PaperExperiment("The effect of gamma", {}, grid({"gamma": [0, 0.001, 0.002, 0.005]})),
    5: PaperExperiment(
        "The effect of alpha",
        {"solver": "iterated"},
        grid({"alpha": [0, 0.05, 0.35, 0.7, 0.9, 0.95, 0.99]}),
    ),
    6: PaperExperiment(
        "The effect of beta_t", {}, grid({"alpha": [0, 0.05, 0.9, 0.95], "beta_t": [1, 4, 8]})
    ),
    7: PaperExperiment(
        "Training structures",
        {"beta_h": 0.05},
        grid({"protocol": ["spencer_chase", "spencer_chase_otm", "spencer_chase_mto"]}),
    ),
}


def sweep(shared: Condition, conditions: Sequence[Condition]) -> list[ConditionResult]:
    """Simulate each condition. They share a seed, and so differ by their parameters alone."""
    jobs = [
        (
            ", ".join(f"{name} {value}" for name, value in condition.items()),
            AgentSettings.parse({**shared, **condition}, "equivalence"),
        )
        for condition in conditions
    ]
    return run_jobs(_run, jobs, "conditions")


def run_experiment(number: int, **parameters: Any) -> list[ConditionResult]:
    """One of the paper's experiments; `parameters` are usually `agents` and `seed`."""
    if number not in EXPERIMENTS:
        raise UserError(f"The experiments are numbered 1 to {len(EXPERIMENTS)}, not {number}.")
    experiment = EXPERIMENTS[number]
    return sweep({**experiment.shared, **parameters}, experiment.conditions)


def _run(job: tuple[str, AgentSettings]) -> ConditionResult:
    label, settings = job
    population = simulate(settings)
    networks = {}
    if population.mastered.any():
        transitions = transition_matrix(population.h_values, population.parameters.beta_h)
        networks = {"h-values": population.h_values, "Transitions P": transitions}
        if settings.method == "symmetric":
            networks["Localised network T"] = localised_network(transitions)
        networks["Weights W"] = population.weights
    means = {name: network.mean(axis=0) for name, network in networks.items()}
    return ConditionResult(label, summarise(population), settings.protocol.stimuli, means)
