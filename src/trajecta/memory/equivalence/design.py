"""The search over every training structure for a protocol's schedule (Appendix B).

In a structure each relation has links of its own, so what an agent learns of the n-th relation
does not depend on the categories that it joins. The agents are therefore trained once, and their
links are laid out as each structure in turn. Every structure meets the same agents.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from trajecta.arrays import Floats, Ints, Mask
from trajecta.errors import UserError
from trajecta.memory.equivalence.choice import all_test_trials, network_weights, relation_accuracy
from trajecta.memory.equivalence.parameters import AgentParameters
from trajecta.memory.equivalence.protocol import Link, Protocol
from trajecta.memory.equivalence.relations import relations
from trajecta.memory.equivalence.settings import MAX_AGENTS, AgentSettings
from trajecta.memory.equivalence.simulation import agents_per_chunk, simulate
from trajecta.memory.equivalence.summary import mean_interval
from trajecta.options import Options
from trajecta.parallel import run_jobs

MAX_CATEGORIES = 8  # 322,560 structures; nine would make 5,160,960
MAX_NETWORKS = 100_000_000  # structures x agents
NETWORKS_PER_JOB = 50_000

Structure = Sequence[Link]


class DesignOptions(Options):
    criterion: Literal["mean", "weakest"] = "mean"  # of the derived relations' accuracies
    leaders: int = Field(20, ge=1, le=1000)
    confirm_agents: int = Field(2000, ge=1, le=MAX_AGENTS)


@dataclass(frozen=True)
class Design:
    ranking: list[dict[str, Any]]  # every structure, best first
    confirmed: list[dict[str, Any]]  # the leaders and the classic three on fresh agents, likewise
    best: Protocol
    outcome: str


class _Job(NamedTuple):
    settings: AgentSettings
    parameters: AgentParameters
    h_values: Floats
    structures: Ints


def all_structures(categories: int) -> list[Structure]:
    """Every training structure: AB, then each new category joined either way to an earlier one."""
    choices = [
        [link for old in range(new) for link in ((old, new), (new, old))]
        for new in range(2, categories)
    ]
    return list(itertools.product([(0, 1)], *choices))


def classic_structures(categories: int) -> dict[Structure, str]:
    later = range(2, categories)
    return {
        ((0, 1), *((new, 1) for new in later)): "many-to-one",
        ((0, 1), *((0, new) for new in later)): "one-to-many",
        ((0, 1), *((new - 1, new) for new in later)): "linear series",
    }


def restructure(protocol: Protocol, structure: Structure) -> Protocol:
    """The same schedule, with its n-th relation replaced by the structure's. Tests stay."""
    moved = dict(zip(protocol.links, structure, strict=True))
    stages = [
        stage
        if stage.test
        else {
            **stage.model_dump(exclude={"name"}),
            "trials_per_pair": {
                protocol.label(*moved[sample, comparison], member + 1): trials
                for sample, comparison, member, trials in protocol.pairs(stage)
            },
        }
        for stage in protocol.stages
    ]
    description = f"The schedule of {protocol.name}, training {_label(protocol, structure)}"
    changes = {"name": "designed", "description": description[:1000], "stages": stages}
    return Protocol.parse(protocol.model_dump() | changes, "protocol")


def score_structures(settings: AgentSettings, structures: Sequence[Structure]) -> Floats:
    """(structures, 2): the mean and the lowest accuracy among the derived relations."""
    population = simulate(settings)
    population.require_tested()
    parts = min(len(structures), math.ceil(len(structures) * settings.agents / NETWORKS_PER_JOB))
    jobs = [
        _Job(settings, population.parameters, population.h_values, part)
        for part in np.array_split(np.array(structures), parts)
    ]
    return np.concatenate(run_jobs(_score, jobs, "structures"))


def search_designs(settings: AgentSettings, search: DesignOptions) -> Design:
    """Rank every structure, then test the leaders again on agents from the next seed."""
    protocol, categories = settings.protocol, len(settings.protocol.categories)
    structures = _searchable_structures(settings)
    fresh = dict(settings) | {"agents": search.confirm_agents, "seed": settings.seed + 1}
    fresh_settings = AgentSettings.parse(fresh, "confirmation")

    scores = score_structures(settings, structures)
    order = np.argsort(-scores[:, int(search.criterion == "weakest")], kind="stable")
    ranking = {
        structures[at]: {
            "rank": rank,
            "structure": _label(protocol, structures[at]),
            "mean": float(scores[at, 0]),
            "weakest": float(scores[at, 1]),
        }
        for rank, at in enumerate(order, start=1)
    }

    classics = classic_structures(categories)
    shortlist = list(dict.fromkeys([*itertools.islice(ranking, search.leaders), *classics]))
    retests = {}
    for structure in shortlist:
        population = simulate(
            fresh_settings.model_copy(update={"protocol": restructure(protocol, structure)})
        )
        population.require_tested()
        derived = population.agent_accuracy[:, _derived(structure)]
        weakest = derived[:, derived.mean(axis=0).argmin()].copy()
        retests[structure] = {"mean": derived.mean(axis=1), "weakest": weakest}

    shortlist.sort(key=lambda structure: -retests[structure][search.criterion].mean())
    best = retests[shortlist[0]][search.criterion]
    confirmed = [
        {
            **ranking[structure],
            **{name: float(values.mean()) for name, values in retests[structure].items()},
            "classic": classics.get(structure),
            "interval": mean_interval(retests[structure][search.criterion]),
            "behind_best": mean_interval(best - retests[structure][search.criterion], low=-1),
        }
        for structure in shortlist
    ]
    return Design(
        list(ranking.values()), confirmed, restructure(protocol, shortlist[0]), population.outcome
    )


def _searchable_structures(settings: AgentSettings) -> list[Structure]:
    protocol, categories = settings.protocol, len(settings.protocol.categories)
    if categories > MAX_CATEGORIES:
        raise UserError(f"The search takes up to {MAX_CATEGORIES} categories, not {categories}.")
    unrelated = any(relation.kind == "unrelated" for relation in relations(protocol))
    if unrelated or len(protocol.links) != categories - 1:
        raise UserError(
            f"The search needs a protocol that joins its {categories} categories by exactly "
            f"{categories - 1} relations. {protocol.name} has {_label(protocol, protocol.links)}."
        )
    structures = all_structures(categories)
    if len(structures) * settings.agents > MAX_NETWORKS:
        raise UserError(
            f"With {len(structures):,} structures the limit is "
            f"{MAX_NETWORKS // len(structures):,} agents, not {settings.agents:,}."
        )
    return structures


def _score(job: _Job) -> Floats:
    settings, protocol = job.settings, job.settings.protocol
    trials, size = all_test_trials(protocol), agents_per_chunk(settings)
    categories = len(protocol.categories)
    by_category = (-1, categories, protocol.members, categories, protocol.members)
    was_sample, was_comparison = np.transpose(protocol.links)

    totals = np.zeros((len(job.structures), categories, categories))
    for first in range(0, len(job.h_values), size):
        chunk = slice(first, first + size)
        learned, own = job.h_values[chunk], job.parameters.take(chunk)
        forward = learned.reshape(by_category)[:, was_sample, :, was_comparison]
        reverse = learned.reshape(by_category)[:, was_comparison, :, was_sample]
        for total, structure in zip(totals, job.structures, strict=True):
            h_values, (sample, comparison) = np.zeros(learned.shape), structure.T
            h_values.reshape(by_category)[:, sample, :, comparison] = forward
            h_values.reshape(by_category)[:, comparison, :, sample] = reverse
            weights, _ = network_weights(h_values, settings, own)
            total += relation_accuracy(weights, trials, settings, own.beta_t).sum(axis=0)

    derived = totals[np.array([_derived(structure) for structure in job.structures])]
    derived = derived.reshape(len(totals), -1) / len(job.h_values)
    return np.column_stack([derived.mean(axis=1), derived.min(axis=1)])


def _derived(structure: Structure) -> Mask:
    """(categories, categories): the relations that are neither trained nor reflexive."""
    derived: Mask = ~np.eye(len(structure) + 1, dtype=bool)
    derived[tuple(np.transpose(structure))] = False
    return derived


def _label(protocol: Protocol, structure: Structure) -> str:
    return " ".join(protocol.label(*link) for link in structure)
