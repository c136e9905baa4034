"""People's visits as flat arrays: what every model reads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.genotypes import Genotypes

STAGES = ("CN", "MCI", "Dementia")
DEMOGRAPHICS = ("male", "education", "apoe4")
STAGE_INDICATORS = ("mci", "dementia")


@dataclass(frozen=True)
class Histories:
    """Person `i` owns rows `offsets[i]:offsets[i + 1]`, in order of age.

    A prediction point is a row number; its history is its person's rows up to and including it.
    Values are float32 however they arrived, so a file and a request give the same risk.
    """

    subjects: Array  # (people,) str objects
    offsets: Ints  # (people + 1,)
    age: Floats  # (visits,)
    measures: tuple[str, ...]
    values: NDArray[np.float32]  # (visits, measures), NaN where missing
    covariate_names: tuple[str, ...]
    covariates: NDArray[np.float32]  # (visits, covariates): the latest known at each visit, or NaN
    scanner: Array  # (visits,) str objects, "" where unrecorded
    genotypes: Genotypes | None = None

    @cached_property
    def person(self) -> Ints:
        """(visits,) the person who owns each row."""
        return np.repeat(np.arange(len(self.subjects)), self.offsets[1:] - self.offsets[:-1])

    @property
    def latest(self) -> Ints:
        """(people,) each person's last row."""
        return self.offsets[1:] - 1

    def up_to(self, points: Ints) -> "Histories":
        """One history for each point, ending there. A person may appear more than once."""
        people = self.person[points]
        lengths = points + 1 - self.offsets[people]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[people] - offsets[:-1], lengths)
        genotypes = self.genotypes and Genotypes(self.genotypes.snps, self.genotypes.counts[people])
        return replace(
            self,
            subjects=self.subjects[people],
            offsets=offsets,
            age=self.age[rows],
            values=self.values[rows],
            covariates=self.covariates[rows],
            scanner=self.scanner[rows],
            genotypes=genotypes,
        )

    def around(self, points: Ints) -> tuple["Histories", Ints]:
        """The people who own `points`, each cut after their last one, and the points' new rows."""
        people, owner = np.unique(self.person[points], return_inverse=True)
        last = np.zeros(len(people), dtype=np.int64)
        np.maximum.at(last, owner, points)
        kept = self.up_to(last)
        return kept, kept.offsets[owner] + points - self.offsets[people][owner]

    def with_measures(self, measures: tuple[str, ...]) -> "Histories":
        """These measures, in this order; one that is absent is all missing."""
        if measures == self.measures:
            return self
        position = {name: column for column, name in enumerate(self.measures)}
        present = [column for column, name in enumerate(measures) if name in position]
        values = np.full((len(self.age), len(measures)), np.nan, dtype=np.float32)
        values[:, present] = self.values[:, [position[measures[column]] for column in present]]
        return replace(self, measures=measures, values=values)


def accumulate(operation: np.ufunc, values: Array, offsets: Ints) -> Array:
    """`operation.accumulate` down the rows, starting afresh for each person.

    People with equally many visits go through together. A running total over everyone would let
    rounding carry one person's values into the next person's.
    """
    if len(offsets) == 2:
        return operation.accumulate(values, axis=0)
    result = np.empty_like(values)
    lengths = np.diff(offsets)
    for length in np.unique(lengths):
        rows = offsets[:-1][lengths == length, None] + np.arange(length)
        result[rows] = operation.accumulate(values[rows], axis=1)
    return result


def carry_forward(values: Array, offsets: Ints) -> Array:
    """(visits, columns) with each NaN replaced by the person's latest earlier value, if any."""
    holds = ~np.isnan(values)
    holds[offsets[:-1]] = True
    source = np.maximum.accumulate(holds * np.arange(len(values))[:, None], axis=0)
    filled: Array = values[source, np.arange(values.shape[1])]
    return filled


def covariate_table(demographics: Floats, stage: Floats, offsets: Ints) -> NDArray[np.float32]:
    """DEMOGRAPHICS then STAGE_INDICATORS at each visit. `stage` indexes STAGES, or is NaN."""
    table = np.empty((len(stage), len(DEMOGRAPHICS) + len(STAGE_INDICATORS)), dtype=np.float32)
    table[:, : len(DEMOGRAPHICS)] = demographics
    table[:, len(DEMOGRAPHICS) :] = stage[:, None] == (1, 2)
    table[np.isnan(stage), len(DEMOGRAPHICS) :] = np.nan
    return carry_forward(table, offsets)
