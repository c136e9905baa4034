"""Equivalence agents as a bundle, and new simulations within a service's limits."""

import time
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from trajecta.bundle.store import Bundle, Manifest, make_bundle
from trajecta.errors import UserError
from trajecta.memory.equivalence import AgentSettings, Population, Protocol, simulate
from trajecta.memory.equivalence.choice import TrialArrays, all_test_trials, choice_probabilities
from trajecta.memory.equivalence.protocol import Label
from trajecta.memory.equivalence.simulation import worst_case_steps
from trajecta.memory.equivalence.summary import headline_metrics, mean_interval, summarise
from trajecta.options import Options

GRAPH = "agents.onnx"
PARITY_TRIALS = 150

MAX_TRIALS = 1000
MAX_SERVED_AGENTS = 10_000
MAX_SERVED_WEIGHTS = 5_000_000
MAX_SERVED_STEPS = 100_000_000  # for one agent, which cannot be stopped midway: about a second
MAX_SECONDS = 20.0


class MatchingTrial(Options):
    sample: Label
    comparisons: list[Label] = Field(min_length=2, max_length=50)


class BoundedSettings(AgentSettings):
    """A simulation small enough for a service to run."""

    agents: int = Field(1000, ge=1, le=MAX_SERVED_AGENTS)

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        self.check_size(MAX_SERVED_WEIGHTS)
        if (steps := worst_case_steps(self)) > MAX_SERVED_STEPS:
            raise UserError(
                f"One agent could take {steps:,} steps, and the service allows "
                f"{MAX_SERVED_STEPS:,}. Lower max_blocks, use a smaller protocol, or run "
                "`trajecta equivalence simulate`."
            )
        return self


def run_bounded(settings: BoundedSettings, seconds: float = MAX_SECONDS) -> dict[str, Any]:
    """The summary of a new simulation, which uses one core and is given up after `seconds`."""
    deadline = time.monotonic() + seconds

    def check_time(_agents: int) -> None:
        if time.monotonic() > deadline:
            raise UserError(
                f"The simulation ran past the limit of {seconds:g} seconds. "
                "Lower agents or max_blocks, or run `trajecta equivalence simulate`."
            )

    return summarise(simulate(settings, check_time, threads=1))


class BundledAgents:
    """A bundle's agents, answering test trials. One object can serve many threads."""

    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        if manifest.kind != "equivalence":
            raise UserError(f"{manifest.name} is a {manifest.kind} model, not equivalence agents.")
        self.protocol = Protocol.parse(manifest.contract["protocol"], "protocol")
        self.agents: int = manifest.contract["agents"]
        self._session = bundle.session(GRAPH)

    def describe(self) -> dict[str, Any]:
        protocol = self.protocol
        return {"protocol": protocol.name, "agents": self.agents, "stimuli": protocol.stimuli}

    def choose(self, trials: Sequence[MatchingTrial]) -> list[dict[str, Any]]:
        """Each comparison's probability, as the mean over agents, and that mean's interval."""
        if len(trials) > MAX_TRIALS:
            raise UserError(f"Ask for at most {MAX_TRIALS:,} trials at once, not {len(trials):,}.")
        return [self._choose(trial) for trial in trials]

    def _choose(self, trial: MatchingTrial) -> dict[str, Any]:
        sample, shown = self.protocol.trial(trial.sample, trial.comparisons)
        inputs = {"samples": np.array([sample]), "comparisons": np.array([shown])}
        (mean,), (by_agent,) = self._session.run(None, inputs)
        return {
            "sample": trial.sample,
            "comparisons": trial.comparisons,
            "probabilities": mean.tolist(),
            "intervals": [mean_interval(each) for each in by_agent],
        }


def bundled_settings(bundle: Bundle) -> dict[str, Any]:
    """The protocol and parameters that a bundle's agents were made with, to make more."""
    protocol, parameters = BundledAgents(bundle).protocol, bundle.manifest.lineage["parameters"]
    kept = {name: value for name, value in parameters.items() if name not in ("agents", "seed")}
    return kept | {"protocol": protocol}


def undetermined_parameters(bundle: Bundle) -> dict[str, dict[str, Any]]:
    """The estimates in a fitted bundle that its participants' trials could not determine."""
    group = bundle.manifest.lineage.get("fit", {}).get("group", {})
    return {name: each for name, each in group.items() if not each["determined"]}


def bundle_population(population: Population) -> Bundle:
    """The agents that reached mastery, with their graph checked against the library."""
    from trajecta.memory.equivalence.graph import population_graph

    population.require_tested()
    settings, files = population.settings, {GRAPH: population_graph(population)}
    identity = ("equivalence", "equivalence_agents")

    every = all_test_trials(settings.protocol)
    trials = TrialArrays(*(part[:: 1 + len(part) // PARITY_TRIALS].copy() for part in every))
    session = make_bundle(Manifest(*identity, {}), files).session(GRAPH)
    (exported,) = session.run(["agent_probabilities"], trials._asdict())
    beta_t = population.parameters.beta_t
    expected = choice_probabilities(population.weights, trials, settings, beta_t).transpose(1, 2, 0)

    manifest = Manifest(
        *identity,
        contract={
            "protocol": settings.protocol.model_dump(exclude_none=True),
            "stimuli": settings.protocol.stimuli,
            "agents": len(population.weights),
        },
        simulated=True,
        parity_error=float(np.abs(exported - expected).max()),
        metrics=headline_metrics(summarise(population)),
        lineage={"parameters": settings.parameters()},
    )
    return make_bundle(manifest, files)
