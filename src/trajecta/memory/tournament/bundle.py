"""A tournament memory's bundle in use, with results ready for JSON. Safe to call from threads."""

import time
from typing import Any, Self

import numpy as np
from pydantic import Field, StrictInt, model_validator

from trajecta.bundle.store import Bundle
from trajecta.errors import UserError
from trajecta.memory.tournament.network import TournamentMemory
from trajecta.memory.tournament.retrieval import MAX_ERRORS, Method, MethodOptions
from trajecta.memory.tournament.simulation import Simulation, simulate
from trajecta.memory.tournament.symbols import GAP, MAX_LENGTH
from trajecta.memory.tournament.units import Unit, cue_symbols, from_symbols
from trajecta.options import Options

GRAPH = "memory.onnx"
CODING_VERSION = 1  # of the links' layout, the check symbols and the precoding

# What one request may ask. A step reads `degree` rows of links, so work is counted in words read.
MAX_WORDS = 1_200_000_000
MAX_CUES = 100
MAX_CUE_LENGTH = 50_000
MAX_SIMULATED_SYMBOLS = 2_000_000
MAX_SIMULATED_BYTES = 8 * 2**20
MAX_SIMULATED_STEPS = 25_000_000
MAX_SIMULATED_SECONDS = 15


class RecallOptions(Options):
    method: Method = "search"
    from_start: bool = False  # search only for sequences that start with the cue
    length: int | None = Field(None, ge=1, le=MAX_LENGTH)  # search finds it if it is left out
    errors: int = Field(
        0, ge=0, le=MAX_ERRORS, description="Wrong, missing or extra symbols to allow in a cue."
    )
    gap: str | None = Field(
        None, min_length=1, max_length=8, description="Stands for an unknown symbol in a string."
    )
    most_matches: int = Field(5, ge=2, le=20)
    seed: int = Field(0, ge=0)


class RecallRequest(RecallOptions):
    cues: list[str | list[StrictInt | None]] = Field(min_length=1, max_length=MAX_CUES)


class StoredMemory:
    """The memory in a bundle. Its links are read from the ONNX graph."""

    def __init__(self, bundle: Bundle) -> None:
        manifest, contract = bundle.manifest, bundle.manifest.contract
        if manifest.kind != "tournament":
            raise UserError(f"{manifest.name} is a {manifest.kind} model, not a tournament memory.")
        if contract["coding_version"] != CODING_VERSION:
            raise UserError(
                f"This memory has coding {contract['coding_version']}, and this release reads "
                f"coding {CODING_VERSION}. Upgrade Trajecta."
            )
        self.unit: Unit = contract["unit"]
        self.network = TournamentMemory(**contract["layout"])
        self.network.stored, self.network.longest = contract["stored"], contract["longest"]
        self.network.has_short = contract.get("shortest_cue", self.network.layout.degree) == 1
        least = {"cues": np.zeros((1, 1), np.int64), "length": np.array(1, np.int64)}
        (links,) = bundle.session(GRAPH).run(["links"], least)
        self.network.links[:] = links.view(np.uint64).reshape(self.network.layout.shape)

    def describe(self) -> dict[str, Any]:
        return describe(self.network, self.unit)

    def recall(self, request: RecallRequest) -> list[dict[str, Any]]:
        """For each cue: `status`, `sequence` (None unless it is the answer), `candidates` (the
        matches of an ambiguous cue), `errors` and `out_of_steps`.

        Cues and sequences are lists of symbols, with None for a gap, or strings in the memory's
        unit.
        """
        longest = self.network.longest
        if (request.length or 0) > longest:
            raise UserError(f"length is at most {longest}, that of the longest stored sequence.")
        layout, states = self.network.layout, len(self.network.table)
        searching = MethodOptions().steps_for(longest) * layout.degree * layout.shape[3]
        pieces = (request.errors + 1) * (request.errors + 2) // 2  # each is tried everywhere
        most = max(1, MAX_WORDS // (searching + 2 * pieces * states * layout.clusters))
        if len(request.cues) > most:
            raise UserError(f"Such a search is long. Give at most {most} cues at once.")
        if sum(map(len, request.cues)) > MAX_CUE_LENGTH:
            raise UserError(f"Shorten the cues to {MAX_CUE_LENGTH:,} characters or symbols in all.")
        return self.answer([self._symbols(cue, request.gap) for cue in request.cues], request)

    def answer(self, cues: list[Any], options: RecallOptions) -> list[dict[str, Any]]:
        """`recall` for any number of cues that are already symbols."""
        recalled = self.network.recall(
            cues,
            anywhere=options.method == "search" and not options.from_start,
            **options.model_dump(exclude={"cues", "from_start", "gap"}),
        )
        answers = []
        for row, status in enumerate(recalled.status.tolist()):
            matches = [from_symbols(match, self.unit) for match in recalled.matches_of(row)]
            settled = status in ("verified", "unchecked")
            answers.append(
                {
                    "status": status,
                    "sequence": matches[0] if settled else None,
                    "candidates": [] if settled else matches,
                    "errors": int(recalled.errors[row]) if matches else None,
                    "out_of_steps": bool(recalled.out_of_steps[row]),
                }
            )
        return answers

    def _symbols(self, cue: str | list[int | None], gap: str | None) -> Any:
        if isinstance(cue, str):
            return cue_symbols(cue, self.unit, self.network.layout.alphabet, gap)
        return [GAP if symbol is None else symbol for symbol in cue]


def describe(network: TournamentMemory, unit: Unit) -> dict[str, Any]:
    """What a memory holds and how full it is: `load` is the share of its capacity in use."""
    return {
        "unit": unit,
        "layout": network.layout.model_dump() | {"checks": network.layout.check_symbols},
        "stored": network.stored,
        "longest": network.longest,
        "shortest_cue": network.shortest_cue,
        "bytes": network.links.nbytes,
        "density": network.density,
        "load": network.load,
    }


class SmallSimulation(Simulation):
    """A simulation within a server's limits."""

    @model_validator(mode="after")
    def _is_small(self) -> Self:
        steps = min(self.trials, self.stored) * max(self.steps_for(self.length), self.length)
        words = steps * self.degree * self.shape[3]
        for what, amount, limit in (
            ("stored times length", self.stored * self.length, MAX_SIMULATED_SYMBOLS),
            ("the network's size in bytes", self.nbytes, MAX_SIMULATED_BYTES),
            ("trials times budget", steps, MAX_SIMULATED_STEPS),
            ("trials times budget times degree times alphabet / 64", words, MAX_WORDS),
        ):
            if amount > limit:
                raise ValueError(
                    f"{what} is {amount:,}, and the limit is {limit:,}. Lower it, or run "
                    "`trajecta memory simulate`"
                )
        return self


def run_simulation(
    simulation: SmallSimulation, seconds: float = MAX_SIMULATED_SECONDS
) -> list[dict[str, Any]]:
    """Each method's score. No method starts after `seconds`, and the limits bound each one."""
    deadline = time.monotonic() + seconds
    scores = []
    for score in simulate(simulation):
        scores.append(score.repeatable())
        if time.monotonic() > deadline and len(scores) < len(simulation.methods):
            raise UserError(
                f"The simulation passed its limit of {seconds:g} s. Ask for fewer methods or "
                "trials, or a lower budget."
            )
    return scores
