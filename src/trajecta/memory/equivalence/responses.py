"""Participants' trials as arrays, whether read from files or simulated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from trajecta.arrays import Array, Ints, Mask
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.training import make_schedule

if TYPE_CHECKING:
    import pandas as pd

NONE = -1  # pads a trial's comparisons, and stands for no response
MAX_CHOICES = 10_000_000  # trials x comparisons
AGENT_ID = "agent_{}"


@dataclass(frozen=True, eq=False)
class Responses:
    """Each participant's trials in order, one participant after another."""

    protocol: Protocol  # with a test stage
    ids: Array  # (participants,)
    groups: Array  # (participants,); empty text for none
    starts: Ints  # (participants + 1,): each one's first trial, and then the number of trials
    stages: Ints  # (trials,): positions in the protocol's stages
    samples: Ints  # (trials,): positions in its stimuli
    comparisons: Ints  # (trials, most shown), likewise
    choices: Ints  # (trials,): a column of `comparisons`, or NONE
    feedback: Mask  # (trials,)

    @cached_property
    def participants(self) -> Ints:
        """(trials,): whose each trial is."""
        return np.repeat(np.arange(len(self.ids)), np.diff(self.starts))

    @cached_property
    def is_test(self) -> Mask:
        return np.array([bool(stage.test) for stage in self.protocol.stages])[self.stages]

    @cached_property
    def chosen(self) -> Ints:
        """(trials,): the stimulus that was chosen, or NONE."""
        stimuli = self.comparisons[np.arange(len(self.choices)), self.choices]
        return np.where(self.choices == NONE, NONE, stimuli)

    @cached_property
    def correct(self) -> Mask:
        same_class = (self.chosen - self.samples) % self.protocol.members == 0
        correct: Mask = same_class & (self.choices != NONE)
        return correct

    @cached_property
    def opens_stage(self) -> Mask:
        """(trials,): whether the participant enters a stage with this trial."""
        opens: Mask = np.diff(self.stages, prepend=-1) != 0
        opens[self.starts[:-1]] = True
        return opens

    @cached_property
    def blocks(self) -> Ints:
        """(trials,): the block within the stage, from 0, by the protocol's block sizes."""
        trials = np.arange(len(self.stages))
        within = trials - np.maximum.accumulate(trials * self.opens_stage)
        blocks: Ints = within // make_schedule(self.protocol).stages[self.stages, 1]
        return blocks

    def select(self, participants: Mask) -> "Responses":
        """The trials of some of the participants."""
        kept = participants[self.participants]
        by_trial = ("stages", "samples", "comparisons", "choices", "feedback")
        return replace(
            self,
            ids=self.ids[participants],
            groups=self.groups[participants],
            starts=np.append(0, np.diff(self.starts)[participants].cumsum()),
            **{name: getattr(self, name)[kept] for name in by_trial},
        )

    def table(self) -> "pd.DataFrame":
        """One row a trial, in the layout that `fit_equivalence` reads."""
        import pandas as pd

        def named(names: object, positions: Ints) -> "pd.Series":
            return pd.Series(pd.array(np.asarray(names), "str").take(positions, allow_fill=True))

        stimuli = self.protocol.stimuli
        comparisons, *others = (named(stimuli, column) for column in self.comparisons.T)
        for column in others:
            comparisons += (" " + column).fillna("")
        table = pd.DataFrame(
            {
                "participant": named(self.ids, self.participants),
                "group": named(self.groups, self.participants),
                "trial": np.arange(len(self.stages)) - self.starts[self.participants] + 1,
                "stage": named(self.protocol.stage_labels, self.stages),
                "block": self.blocks + 1,
                "sample": named(stimuli, self.samples),
                "comparisons": comparisons,
                "choice": named(stimuli, self.chosen),
                "correct": self.correct.astype(np.int8),
                "feedback": self.feedback.astype(np.int8),
            }
        )
        return table if any(self.groups) else table.drop(columns="group")
