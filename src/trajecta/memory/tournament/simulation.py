"""The paper's experiment: store random sequences, recall some of them, and count the errors."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from trajecta.arrays import Array
from trajecta.memory.tournament.layout import Layout
from trajecta.memory.tournament.network import TournamentMemory
from trajecta.memory.tournament.retrieval import Method, MethodOptions, Recall

MAX_SYMBOLS = 2**28


class Simulation(Layout, MethodOptions):
    """A recall experiment. The published methods get a network without check symbols."""

    stored: int = Field(10_000, ge=1)
    length: int = 100
    trials: int = Field(100, ge=1)  # how many of the stored sequences are recalled
    methods: tuple[Method, ...] = Field(("search", "winner", "cache", "explore"), min_length=1)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.length <= self.degree:
            raise ValueError(f"length must be more than the degree, {self.degree}")
        if self.stored * self.length > MAX_SYMBOLS:
            raise ValueError(f"stored times length must be at most {MAX_SYMBOLS:,}")
        if len(set(self.methods)) < len(self.methods):
            raise ValueError("methods must each be named once")
        return self

    def changed(self, **changes: Any) -> Self:
        return self.parse(self.model_dump() | changes, "memory")

    def sequences(self) -> Array:
        """The random sequences to store. With one seed, a larger set starts with a smaller."""
        generator = np.random.default_rng([self.seed, 1])  # apart from the stream that breaks ties
        return generator.integers(self.alphabet, size=(self.stored, self.length), dtype=np.int16)

    def network(self, sequences: Array, published: bool) -> TournamentMemory:
        layout = self.model_dump(include=set(Layout.model_fields))
        memory = TournamentMemory(**layout | ({"checks": 0} if published else {}))
        memory.store(sequences)
        return memory

    def label(self, method: Method, lookahead: int) -> str:
        if method == "explore":
            alone = "" if self.technique == "both" else f", {self.technique.title()} technique"
            return f"Explore-{lookahead}{alone}"
        suffix = f"-r{self.feedback}" if method in ("forward", "backward") else ""
        return method.title() + suffix


class RecallExperiment(Simulation):
    """The pipeline's parameters."""

    curve: tuple[PositiveInt, ...] = ()  # further numbers of stored sequences, for the plot


@dataclass(frozen=True)
class Score:
    """One method at one size. Counts are means over the recalled sequences."""

    method: Method
    label: str
    stored: int
    trials: int
    ser: float  # the share of sequences with any wrong symbol
    cer: float  # the share of wrong symbols among those outside the cue
    random_choices: float
    verified: float
    out_of_steps: float
    density: float
    structural_ser: float
    structural_cer: float
    resolved: list[list[float]]  # Explore's settled ties: (forward or clique, distance)
    cpu_seconds: float

    def repeatable(self) -> dict[str, Any]:
        """The fields that depend on the seed alone."""
        return {name: value for name, value in asdict(self).items() if name != "cpu_seconds"}


def simulate(simulation: Simulation) -> Iterator[Score]:
    """Each method's score, on the same sequences and the same trials."""
    sequences = simulation.sequences()
    targets = sequences[: simulation.trials]  # links keep no order, so these are a random sample
    networks: dict[bool, TournamentMemory] = {}
    for method in simulation.methods:
        published = method != "search"
        if published not in networks:
            networks[published] = simulation.network(sequences, published)
        yield _score(simulation, networks[published], targets, method)


def _score(
    simulation: Simulation, memory: TournamentMemory, targets: Array, method: Method
) -> Score:
    degree, length = simulation.degree, simulation.length
    hidden = np.arange(length) < length - degree
    if method != "backward":
        hidden = hidden[::-1]
    cues = targets[:, ~hidden]
    options = simulation.model_dump(include={*MethodOptions.model_fields, "seed"})

    def recall(rows: Array) -> Recall:
        return memory.recall(rows, length, method, **options)

    recall(cues[:0])  # loads the kernel, off the clock
    start = time.process_time()
    recalled = recall(cues)
    seconds = time.process_time() - start

    wrong = (recalled.sequences != targets)[:, hidden]
    expected = simulation.expected_density(simulation.stored, length)
    return Score(
        method=method,
        label=simulation.label(method, recalled.resolved.shape[2]),
        stored=simulation.stored,
        trials=len(targets),
        ser=float(wrong.any(axis=1).mean()),
        cer=float(wrong.mean()),
        random_choices=float(recalled.random_choices.mean()),
        verified=float((recalled.status == "verified").mean()),
        out_of_steps=float(recalled.out_of_steps.mean()),
        density=memory.density,
        structural_ser=simulation.structural_ser(expected, length),
        structural_cer=simulation.structural_cer(expected),
        resolved=recalled.resolved.mean(axis=0).tolist(),
        cpu_seconds=seconds,
    )
