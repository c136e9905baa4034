"""A population's results as plain values, with intervals over agents."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.equivalence.relations import DERIVED, KINDS, Relation, relations
from trajecta.memory.equivalence.result import Population

MIN_AGENTS_FOR_INTERVAL = 30  # below this the normal approximation is too narrow


def mean_interval(values: Array, low: float = 0, high: float = 1) -> list[float] | None:
    """The 95% interval of the mean over agents, kept within the possible range."""
    if len(values) < MIN_AGENTS_FOR_INTERVAL:
        return None
    mean, margin = values.mean(), 1.96 * values.std(ddof=1) / len(values) ** 0.5
    return [float(max(low, mean - margin)), float(min(high, mean + margin))]


def summarise(population: Population) -> dict[str, Any]:
    """Training by stage, and the test by kind of relation, nodal distance and relation.

    The test's lists are empty when no agent reached mastery.
    """
    protocol, tested = population.settings.protocol, len(population.weights)
    every = relations(protocol) if tested else []
    pooled = population.accuracy_table("mean_network") if tested else np.empty(0)

    def accuracy(group: Sequence[Relation]) -> dict[str, Any]:
        rows, columns = [each.sample for each in group], [each.comparison for each in group]
        by_agent = population.agent_accuracy[:, rows, columns].mean(axis=1)
        return {
            "accuracy": float(by_agent.mean()),
            "interval": mean_interval(by_agent),
            "agent_range": np.quantile(by_agent, [0.025, 0.975]).tolist(),
            "mean_network": float(pooled[rows, columns].mean()),
        }

    by_kind = {kind: [each for each in every if each.kind == kind] for kind in KINDS}
    derived = [each for each in every if each.kind in DERIVED]
    distances = sorted({each.nodal_distance or 0 for each in derived})
    is_test = [bool(stage.test) for stage in protocol.stages]
    test_names = compress(protocol.stage_labels, is_test)
    iterated = population.iterations.any()
    return {
        "parameters": population.settings.parameters(),
        "categories": protocol.categories,
        "agents": population.settings.agents,
        "mastered": tested,
        "outcome": population.outcome,
        "chance": 1 / protocol.shown(),
        "iterations": float(population.iterations.mean()) if iterated else None,
        "stages": [
            _stage(name, blocks[blocks > 0])
            for name, blocks, test in zip(
                protocol.stage_names, population.blocks.T, is_test, strict=True
            )
            if not test
        ],
        "tests": [
            {"stage": name, "accuracy": float(right.mean()), "interval": mean_interval(right)}
            for name, right in zip(test_names, population.test_accuracy.T, strict=True)
            if tested
        ],
        "derived": accuracy(derived) if derived else None,
        "kinds": [{"kind": kind, **accuracy(group)} for kind, group in by_kind.items() if group],
        "nodal_distances": [
            {
                "nodal_distance": distance,
                **accuracy([each for each in derived if each.nodal_distance == distance]),
            }
            for distance in distances
        ],
        "relations": [
            {
                "relation": protocol.label(each.sample, each.comparison),
                "kind": each.kind,
                "nodal_distance": each.nodal_distance,
                **accuracy([each]),
            }
            for each in every
        ],
    }


def headline_metrics(summary: dict[str, Any]) -> dict[str, float]:
    """The few numbers by which two runs are compared."""
    metrics = {"mastered_share": summary["mastered"] / summary["agents"]}
    if summary["mastered"]:
        metrics["blocks_to_mastery"] = sum(stage["blocks"] for stage in summary["stages"])
    if summary["derived"]:
        metrics["derived_accuracy"] = summary["derived"]["accuracy"]
    return metrics | {f"{row['kind']}_accuracy": row["accuracy"] for row in summary["kinds"]}


def _stage(name: str, blocks: Array) -> dict[str, Any]:
    return {
        "stage": name,
        "mastered": len(blocks),
        "blocks": float(blocks.mean()) if len(blocks) else None,
        "interval": mean_interval(blocks, low=1, high=np.inf),
    }
