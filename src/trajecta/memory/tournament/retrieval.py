"""What to ask of a recall, and what comes back."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from trajecta.arrays import Array, Ints, Mask
from trajecta.memory.tournament.symbols import MAX_LENGTH
from trajecta.options import Options

Method = Literal["search", "winner", "cache", "explore", "forward", "backward"]

MAX_ERRORS = 8
BASE_BUDGET = 100_000
BUDGET_PER_SYMBOL = 50


class MethodOptions(Options):
    budget: int | None = Field(default=None, ge=1, le=2**50)  # steps a cue
    lookahead: int | None = Field(default=None, ge=1)  # Explore's; by default 7 if possible
    technique: Literal["both", "forward", "clique"] = "both"  # Explore's

    def steps_for(self, length: int) -> int:
        return self.budget or BASE_BUDGET + BUDGET_PER_SYMBOL * length


class Retrieval(MethodOptions):
    method: Method = "search"
    length: int | None = Field(None, ge=1, le=MAX_LENGTH)
    anywhere: bool = False  # the cue's position is unknown
    errors: int = Field(0, ge=0, le=MAX_ERRORS)  # wrong, missing or extra symbols in the cue
    most_matches: int = Field(2, ge=2, le=100)  # the search stops at this many
    seed: int | None = Field(0, ge=0)  # for ties; None gives them to the lowest symbol


@dataclass(frozen=True)
class Recall:
    """One row a cue. Sequences are padded with -1, and are all -1 where none was found.

    `status` is one of:
    verified   the search was exhaustive, one sequence passed its check, and not by chance
    ambiguous  several passed, the budget ran out, or the network is too full to rule out chance
    not_found  the search was exhaustive and none passed, so no stored sequence has this cue
    unchecked  a published method's answer, or the only path in a network without check symbols
    """

    matches: Ints  # (n, matches, length)
    status: Array
    out_of_steps: Mask
    errors: Ints  # wrong, missing or extra symbols between the cue and its matches
    random_choices: Ints
    resolved: Ints  # Explore's settled ties: (n, forward or clique, distance)

    @property
    def sequences(self) -> Ints:
        """(n, length): each cue's first match."""
        return self.matches[:, 0]

    def matches_of(self, row: int) -> list[Ints]:
        """The sequences found for one cue, without padding."""
        return [match[match >= 0] for match in self.matches[row] if match[0] >= 0]
