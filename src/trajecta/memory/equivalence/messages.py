"""Trained equivalence agents in service, and new simulations of them."""

from typing import Any

from pydantic import Field

from trajecta.bundle.store import Bundle
from trajecta.inference.messages import Answer, Message, ModelIdentity, Question, example
from trajecta.memory.equivalence import BUILT_IN, load_protocol
from trajecta.memory.equivalence.bundle import (
    MAX_TRIALS,
    BoundedSettings,
    BundledAgents,
    MatchingTrial,
    run_bounded,
)


class Trials(Question):
    model_config = example({"trials": [{"sample": "A1", "comparisons": ["C1", "C2", "C3"]}]})

    trials: list[MatchingTrial] = Field(min_length=1, max_length=MAX_TRIALS, fail_fast=True)


class Choice(Message):
    sample: str
    comparisons: list[str]
    probabilities: list[float] = Field(description="Of each comparison: the mean over agents.")
    intervals: list[list[float] | None] = Field(description="95%, of those means.")


class Choices(Answer):
    trials: list[Choice]


class Experiment(BoundedSettings):
    model_config = example({"protocol": "spencer_chase", "agents": 100})


class Accuracy(Message):
    accuracy: float = Field(description="The mean over agents.")
    interval: list[float] | None = Field(description="95%, of that mean. Null for few agents.")
    agent_range: list[float] = Field(description="Holds 95% of the agents.")
    mean_network: float = Field(description="The accuracy of the agents' mean network.")


class KindAccuracy(Accuracy):
    kind: str


class DistanceAccuracy(Accuracy):
    nodal_distance: int


class RelationAccuracy(KindAccuracy):
    relation: str
    nodal_distance: int | None


class StageResult(Message):
    stage: str
    mastered: int
    blocks: float | None
    interval: list[float] | None


class TestResult(Message):
    stage: str
    accuracy: float
    interval: list[float] | None


class Summary(Message):
    """The test's lists are empty when no agent reached mastery."""

    parameters: dict[str, Any]
    categories: list[str]
    agents: int
    mastered: int
    outcome: str
    chance: float
    iterations: float | None
    stages: list[StageResult]
    tests: list[TestResult]
    derived: Accuracy | None
    kinds: list[KindAccuracy]
    nodal_distances: list[DistanceAccuracy]
    relations: list[RelationAccuracy]


class ServedAgents:
    kind = "equivalence"

    def __init__(self, bundle: Bundle) -> None:
        self.identity = ModelIdentity.of(bundle)
        self._agents = BundledAgents(bundle)

    def describe(self) -> dict[str, Any]:
        return self._agents.describe()

    def trials(self, question: Trials) -> Choices:
        choices = self._agents.choose(question.trials)
        return Choices.model_validate({"model": self.identity, "trials": choices})


def protocols() -> dict[str, str]:
    """Each built-in protocol's description, by its name."""
    return {name: load_protocol(name).description for name in BUILT_IN}


def simulate_agents(experiment: Experiment) -> Summary:
    """Train and test new agents, within the service's limits."""
    return Summary.model_validate(run_bounded(experiment))
