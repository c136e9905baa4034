"""People's visits as flat arrays: what every model reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.genotypes import Genotypes
from trajecta.errors import UserError

STAGES = ("CN", "MCI", "Dementia")
DEMOGRAPHICS = ("male", "education", "apoe4")
MAX_LEVELS = 100
LEVEL_MARK = "="  # a category is one column of 0 and 1 for each level: `smoking=never`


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

    def with_covariates(self, names: tuple[str, ...]) -> "Histories":
        """These covariates, in this order. An absent one is missing, or 0 if it is a level of a
        category that the visit has another level of."""
        if names == self.covariate_names[: len(names)]:
            return replace(self, covariate_names=names, covariates=self.covariates[:, : len(names)])
        position = {name: column for column, name in enumerate(self.covariate_names)}
        category = {name[: name.find(LEVEL_MARK) + 1]: position[name] for name in position}
        table = np.full((len(self.age), len(names)), np.nan, dtype=np.float32)
        for column, name in enumerate(names):
            if name in position:
                table[:, column] = self.covariates[:, position[name]]
            elif (prefix := name[: name.find(LEVEL_MARK) + 1]) and prefix in category:
                table[:, column] = 0 * self.covariates[:, category[prefix]]
        return replace(self, covariate_names=names, covariates=table)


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


def stage_indicators(stages: tuple[str, ...]) -> tuple[str, ...]:
    """The names of the covariates that say which stage, after the first, a person is at."""
    if stages == STAGES:
        return "mci", "dementia"
    return tuple(f"diagnosis{LEVEL_MARK}{stage}" for stage in stages[1:])


def stage_given_onset(stage: Floats, age: Floats, onset: Floats, event_stage: int) -> Floats:
    """Each visit's stage, raised to `event_stage` from the age of its known onset."""
    return np.where(age >= onset, np.fmax(stage, event_stage), stage)


def covariate_table(
    demographics: Floats,
    stage: Floats,
    stages: tuple[str, ...],
    others: Mapping[str, Array],
    offsets: Ints,
) -> tuple[tuple[str, ...], NDArray[np.float32]]:
    """The names, and each visit's latest known DEMOGRAPHICS, stage indicators and `others`.

    `stage` indexes `stages`, or is NaN. Each of `others` holds floats, or str objects with "" for
    missing. Letter case does not tell a category's levels apart.
    """
    names = [*DEMOGRAPHICS, *stage_indicators(stages)]
    columns = [demographics, (stage[:, None] == range(1, len(stages))) + 0 * stage[:, None]]
    for name, values in others.items():
        if values.dtype != object:
            names.append(name)
            columns.append(values[:, None])
            continue
        labels = np.char.lower(values.astype(str))
        levels = np.unique(labels[labels != ""])
        if len(levels) > MAX_LEVELS:
            raise UserError(
                f"The covariate {name} has {len(levels):,} different values, and a category may "
                f"have {MAX_LEVELS}. Group them, or leave it out."
            )
        names += [f"{name}{LEVEL_MARK}{level}" for level in levels]
        columns.append(np.where(labels[:, None] == "", np.nan, labels[:, None] == levels))
    return tuple(names), carry_forward(np.concatenate(columns, axis=1, dtype=np.float32), offsets)
