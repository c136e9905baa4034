"""Making a tournament memory's bundle."""

from dataclasses import replace
from typing import Any

import numpy as np

from trajecta.arrays import Array
from trajecta.bundle.store import Bundle, Manifest, make_bundle
from trajecta.memory.tournament.bundle import CODING_VERSION, GRAPH, describe
from trajecta.memory.tournament.graph import winner_graph
from trajecta.memory.tournament.network import TournamentMemory
from trajecta.memory.tournament.symbols import Rows
from trajecta.memory.tournament.units import Unit

NAME = "tournament_memory"
PARITY_CUES = 10
PARITY_STEPS = 100


def bundle_memory(
    network: TournamentMemory,
    unit: Unit,
    examples: Rows,
    *,
    simulated: bool,
    metrics: dict[str, float],
    parameters: dict[str, Any],
) -> Bundle:
    """The bundle, whose graph is compared with the library on cues from `examples`."""
    contract = describe(network, unit) | {"coding_version": CODING_VERSION}
    fullness = {key: contract.pop(key) for key in ("density", "load")}
    manifest = Manifest(
        kind="tournament",
        name=NAME,
        contract=contract,
        simulated=simulated,
        holds_rows=not simulated,
        metrics=fullness | metrics,
        lineage={"parameters": parameters},
    )
    draft = make_bundle(manifest, {GRAPH: winner_graph(network)})
    degree = network.layout.degree
    cues = np.array([np.resize(row, degree) for row in examples[:PARITY_CUES]], np.int64)
    error = _parity_error(draft, network, cues)
    return make_bundle(replace(manifest, parity_error=error), draft.files)


def _parity_error(bundle: Bundle, network: TournamentMemory, cues: Array) -> float:
    length = int(np.clip(network.longest, cues.shape[1], cues.shape[1] + PARITY_STEPS))
    inputs = {"cues": cues, "length": np.array(length, np.int64)}
    (from_graph,) = bundle.session(GRAPH).run(["sequences"], inputs)
    from_library = network.recall(cues, length, "winner", seed=None).sequences
    return float(np.abs(from_graph - from_library).max())
