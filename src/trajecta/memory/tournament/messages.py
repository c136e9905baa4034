"""A tournament memory in service, and new simulations of one."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from trajecta.bundle.store import Bundle
from trajecta.inference.messages import Answer, Message, ModelIdentity, Question, example
from trajecta.memory.tournament.bundle import (
    RecallRequest,
    SmallSimulation,
    StoredMemory,
    run_simulation,
)
from trajecta.memory.tournament.simulation import RecallExperiment


class Cues(RecallRequest, Question):
    model_config = example({"cues": [[*range(12)]]})


class Recalled(Message):
    status: Literal["verified", "unchecked", "ambiguous", "not_found"]
    sequence: str | list[int] | None = Field(description="Null unless it is the one answer.")
    candidates: list[str | list[int]] = Field(description="The matches of an ambiguous cue.")
    errors: int | None = Field(description="Wrong, missing or extra symbols in the cue.")
    out_of_steps: bool


class Recalls(Answer):
    recalls: list[Recalled]


class MemorySimulation(SmallSimulation):
    model_config = example({"stored": 2000, "trials": 20, "methods": ["search", "winner"]})


class MethodScore(Message):
    model_config = ConfigDict(extra="allow")

    method: str
    ser: float = Field(description="The share of sequences with any wrong symbol.")
    cer: float = Field(description="The share of wrong symbols among those outside the cue.")
    random_choices: float
    density: float


class MemoryScores(Message):
    parameters: dict[str, Any]
    scores: list[MethodScore]


class ServedMemory:
    kind = "tournament"

    def __init__(self, bundle: Bundle) -> None:
        self.identity = ModelIdentity.of(bundle)
        self._memory = StoredMemory(bundle)
        self._manifest = bundle.manifest
        # Compiles the searches now, so that no request waits for them.
        cue = [0] * self._memory.network.layout.degree
        for cues in [cue], [[*cue, None]]:
            self.recall(Cues.model_validate({"cues": cues}))

    def describe(self) -> dict[str, Any]:
        return self._memory.describe() | {"example": self._example()}

    def recall(self, question: Cues) -> Recalls:
        request = RecallRequest.model_validate(question.model_dump(exclude={"model"}))
        recalls = self._memory.recall(request)
        return Recalls.model_validate({"model": self.identity, "recalls": recalls})

    def _example(self) -> list[int] | None:
        """A cue to try, if the sequences came from a seed. Users' own are never given away."""
        parameters = self._manifest.lineage.get("parameters", {})
        if not self._manifest.simulated or "seed" not in parameters:
            return None
        experiment = RecallExperiment.model_validate(parameters)
        cue: list[int] = (
            experiment.changed(stored=1).sequences()[0, : experiment.degree + 2].tolist()
        )
        return cue


def simulate_memory(simulation: MemorySimulation) -> MemoryScores:
    """Store random sequences in a new memory, and score each method's recall."""
    scores = run_simulation(simulation)
    return MemoryScores.model_validate({"parameters": simulation.model_dump(), "scores": scores})
