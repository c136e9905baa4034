"""A cohort: the canonical table, with where it came from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.genotypes import Genotypes
from trajecta.cohort.histories import (
    STAGES,
    Histories,
    carry_forward,
    covariate_table,
    stage_given_onset,
)

TEXT_COLUMNS = ("subject", "diagnosis", "sex", "site", "scanner")
OUTCOME_AGES = ("event_age", "death_age", "followup_age", "alive_age")
RESERVED_COLUMNS = (
    "subject",
    "age",
    "year",
    "diagnosis",
    "sex",
    "education",
    "apoe4",
    "site",
    "scanner",
    *OUTCOME_AGES,
)


@dataclass(frozen=True)
class FlowStep:
    """One line of the participant flow. `what` never names a person."""

    what: str
    people: int = 0
    visits: int = 0
    values: int = 0


@dataclass(frozen=True)
class Cohort:
    """`visits` has one row a visit: a person's rows together, by rising age, with a default index.

    Only `subject` and `age` are always there. TEXT_COLUMNS hold strings or categories (`diagnosis`
    from `stages`, `sex` F or M), `covariates` hold either those or floats, and every other column
    floats. The rest of the columns outside RESERVED_COLUMNS are measures, in the file's own units.

    `event_age` is the exact onset of `event_stage`, and `followup_age` the last age known to be
    free of it. `alive_age` is the last age known to be alive. `year` is the visit's calendar year,
    which no model reads; the rest of the date is not kept.
    """

    visits: pd.DataFrame
    study: str
    simulated: bool = False
    genotypes: Genotypes | None = None
    flow: tuple[FlowStep, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)  # the settings and files that made it
    stages: tuple[str, ...] = STAGES  # the study's own, from the mildest
    event_stage: str | None = None  # None: the last of the stages
    covariates: tuple[str, ...] = ()
    derived: dict[str, str] = field(default_factory=dict)  # formulas by name; not in `visits`

    @property
    def measures(self) -> tuple[str, ...]:
        others = {*RESERVED_COLUMNS, *self.covariates}
        return tuple(name for name in self.visits.columns if name not in others)

    @property
    def event_index(self) -> int:
        """The position in `stages` of the stage to which `event_age` belongs."""
        return self.stages.index(self.event_stage or self.stages[-1])

    @cached_property
    def offsets(self) -> Ints:
        """(people + 1,) the row at which each person starts."""
        person, _ = pd.factorize(self.visits["subject"])
        return np.append(np.flatnonzero(np.diff(person, prepend=-1)), len(person))

    @cached_property
    def stage(self) -> Floats:
        """(visits,) each visit's diagnosis as an index into `stages`, or NaN."""
        return self._coded("diagnosis", self.stages)

    @cached_property
    def current_stage(self) -> Floats:
        """(visits,) the person's latest `stage` up to each visit, or NaN if none yet."""
        return carry_forward(self.stage[:, None], self.offsets)[:, 0]

    def numbers(self, column: str) -> Floats:
        """(visits,) a numeric column; all NaN where the cohort lacks it."""
        if column not in self.visits:
            return np.full(len(self.visits), np.nan)
        return self.visits[column].to_numpy(dtype=np.float64, na_value=np.nan)

    def labels(self, column: str) -> Array:
        """(visits,) a text column as str objects; "" where missing."""
        if column not in self.visits:
            return np.full(len(self.visits), "", dtype=object)
        codes, names = pd.factorize(self.visits[column])
        return np.array([*names, ""], dtype=object)[codes]

    def earliest(self, column: str) -> Floats:
        """(visits,) the person's lowest value of a numeric column, on each of their rows."""
        lowest = np.fmin.reduceat(self.numbers(column), self.offsets[:-1])
        return np.repeat(lowest, np.diff(self.offsets))

    @cached_property
    def histories(self) -> Histories:
        age, onset = self.numbers("age"), self.earliest("event_age")
        stage = stage_given_onset(self.stage, age, onset, self.event_index)
        others = {
            name: self.numbers(name) if self.visits[name].dtype.kind == "f" else self.labels(name)
            for name in self.covariates
        }
        demographics = np.column_stack(
            [self._coded("sex", ("F", "M")), self.numbers("education"), self.numbers("apoe4")]
        )
        names, covariates = covariate_table(demographics, stage, self.stages, others, self.offsets)
        values = self.visits[list(self.measures)].to_numpy(dtype=np.float32, na_value=np.nan)
        return Histories(
            subjects=self.visits["subject"].iloc[self.offsets[:-1]].to_numpy(dtype=object),
            offsets=self.offsets,
            age=age,
            measures=self.measures,
            values=np.ascontiguousarray(values),
            covariate_names=names,
            covariates=covariates,
            scanner=self.labels("scanner"),
            genotypes=self.genotypes,
        )

    def _coded(self, column: str, levels: tuple[str, ...]) -> Floats:
        codes = np.full(len(self.visits), np.nan)
        if column in self.visits:
            for code, level in enumerate(levels):
                codes[(self.visits[column] == level).to_numpy(dtype=bool, na_value=False)] = code
        return codes
