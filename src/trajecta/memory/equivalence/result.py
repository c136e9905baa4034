"""A simulated population, and the questions that can be asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.errors import UserError, unknown_name
from trajecta.memory.equivalence.choice import (
    TrialArrays,
    all_test_trials,
    choice_probabilities,
    relation_accuracy,
)
from trajecta.memory.equivalence.parameters import AgentParameters
from trajecta.memory.equivalence.recording import simulate_responses
from trajecta.memory.equivalence.settings import AgentSettings

if TYPE_CHECKING:
    import pandas as pd

Pooling = Literal["agents", "mean_network"]


@dataclass(frozen=True, eq=False)
class Population:
    """Agents after training. As in a laboratory, only those that master every stage are tested."""

    settings: AgentSettings = field(repr=False)
    blocks: Ints = field(repr=False)  # (agents, stages); 0 where the stage was not mastered
    parameters: AgentParameters = field(repr=False)  # (tested,) each
    h_values: Floats = field(repr=False)  # (tested, stimuli, stimuli), without self loops
    weights: Floats = field(repr=False)  # (tested, stimuli, stimuli): what the test reads
    iterations: Ints = field(repr=False)  # (tested,); 0 unless enhancement was iterated
    agent_accuracy: Floats = field(repr=False)  # (tested, sample category, comparison category)
    test_accuracy: Floats = field(repr=False)  # (tested, the protocol's test stages)

    def __repr__(self) -> str:
        return f"<Population: {self.outcome}>"

    @property
    def mastered(self) -> Mask:
        """(agents,): whether each mastered every stage."""
        mastered: Mask = self.blocks[:, -1] > 0
        return mastered

    @property
    def blocks_to_mastery(self) -> Floats:
        """(stages,): the mean blocks among agents that mastered the stage; NaN if none did."""
        with np.errstate(invalid="ignore"):
            mean: Floats = self.blocks.sum(axis=0) / np.count_nonzero(self.blocks, axis=0)
        return mean

    @property
    def outcome(self) -> str:
        """How training ended, in a sentence or two."""
        agents, tested = len(self.blocks), len(self.weights)
        if tested == agents:
            return f"All {agents:,} agents reached mastery."
        failed_at = np.count_nonzero(self.blocks[~self.mastered], axis=1)
        stage = int(np.bincount(failed_at).argmax())
        return (
            f"{agents - tested:,} of {agents:,} agents did not reach mastery within "
            f"{self.settings.max_blocks:,} blocks and were not tested; stage {stage + 1} "
            f"({self.settings.protocol.stage_names[stage]}) stopped the most. "
            "Lower gamma, or raise beta_h or max_blocks."
        )

    def require_tested(self) -> None:
        """Raise a `UserError` if no agent reached mastery."""
        if not self.mastered.any():
            raise UserError(self.outcome)

    def accuracy(self, sample: str, comparison: str, pooling: Pooling = "agents") -> float:
        """The chance of a right answer with samples and comparisons of these two categories."""
        category = self.settings.protocol.category
        return float(self.accuracy_table(pooling)[category(sample), category(comparison)])

    def accuracy_table(self, pooling: Pooling = "agents") -> Floats:
        """(sample category, comparison category).

        "agents" is the mean of the agents' accuracies, as a group of participants would give.
        "mean_network" tests the mean of their networks, as the paper's figures do.
        """
        if pooling not in get_args(Pooling):
            raise unknown_name("pooling", pooling, get_args(Pooling))
        self.require_tested()
        accuracy = self.agent_accuracy
        if pooling == "mean_network":
            network = self.weights.mean(axis=0, keepdims=True)
            trials = all_test_trials(self.settings.protocol)
            accuracy = relation_accuracy(
                network, trials, self.settings, np.array([self.settings.beta_t])
            )
        table: Floats = accuracy.mean(axis=0)
        return table

    def probabilities(self, sample: str, comparisons: Sequence[str]) -> Floats:
        """(tested, comparisons): each agent's chance of each choice in one test trial."""
        self.require_tested()
        position, shown = self.settings.protocol.trial(sample, comparisons)
        trial = TrialArrays(np.array([position]), np.array([shown]))
        return choice_probabilities(self.weights, trial, self.settings, self.parameters.beta_t)[
            :, 0
        ]

    def trials(self, group: str = "") -> "pd.DataFrame":
        """Every agent's responses, one row a trial, labelled with `group` if it is given."""
        return simulate_responses(self.settings, group).table()
