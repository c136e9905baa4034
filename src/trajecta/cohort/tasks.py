"""What is predicted, at which visits, and what the answer turned out to be."""

import re
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from trajecta.arrays import Ints, Mask
from trajecta.cohort.histories import STAGES
from trajecta.cohort.matching import matched_groups
from trajecta.cohort.outcomes import visit_outcomes
from trajecta.cohort.points import UNLABELLED, Points
from trajecta.cohort.table import Cohort, FlowStep
from trajecta.errors import UserError, unknown_name
from trajecta.options import Options

Stage = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
MIN_PEOPLE_A_CLASS = 10


class Task(Options):
    kind: Literal["conversion", "next_diagnosis"] = "conversion"
    from_stage: Stage = "CN"
    to_stage: Stage = "Dementia"
    horizon_years: float = Field(default=3, gt=0)
    design: Literal["prospective", "retrospective"] = "prospective"
    use_diagnosis: bool = Field(
        default=True, description="next_diagnosis may read the current diagnosis"
    )

    @model_validator(mode="before")
    @classmethod
    def _next_diagnosis_is_a_year_ahead(cls, raw: object) -> object:
        if isinstance(raw, dict) and raw.get("kind") == "next_diagnosis":
            return {"horizon_years": 1} | raw
        return raw

    @model_validator(mode="after")
    def _check(self) -> Self:
        if {self.from_stage, self.to_stage} <= set(STAGES):
            self.stage_indexes(STAGES)
        if self.kind == "next_diagnosis" and self.design == "retrospective":
            raise ValueError("only a conversion task can be retrospective")
        return self

    @property
    def gives_risk(self) -> bool:
        return self.kind == "conversion" and self.design == "prospective"

    def stage_indexes(self, stages: tuple[str, ...]) -> tuple[int, int]:
        """The positions of `from_stage` and `to_stage` among a study's stages."""
        for stage in (self.from_stage, self.to_stage):
            if stage not in stages:
                raise unknown_name("stage", stage, stages)
        start, target = stages.index(self.from_stage), stages.index(self.to_stage)
        if start >= target:
            raise UserError(f"to_stage must be later than from_stage in {', '.join(stages)}")
        return start, target


STANDARD_TASKS = {
    "normal_to_mci": Task(from_stage="CN", to_stage="MCI"),
    "mci_to_dementia": Task(from_stage="MCI", to_stage="Dementia"),
    "normal_to_dementia": Task(from_stage="CN", to_stage="Dementia"),
}


def prediction_points(cohort: Cohort, task: Task, training: Mask | None = None) -> Points:
    """The visits at which the task's question arises. `training` marks the people, by default
    everyone, from whom the study's way of following people up is judged."""
    if task.kind == "next_diagnosis":
        return _next_diagnosis_points(cohort, task.horizon_years)
    visits, at_risk = visits_before_onset(cohort, task, training)
    points = visits.take(at_risk)
    return points if task.gives_risk else _retrospective(cohort, points)


def visits_before_onset(
    cohort: Cohort, task: Task, training: Mask | None = None
) -> tuple[Points, Mask]:
    """Each person's visits from the first at `from_stage` until onset, and which are at it."""
    start, target = task.stage_indexes(cohort.stages)
    person, horizon = cohort.histories.person, task.horizon_years
    everyone = np.ones(len(cohort.offsets) - 1, dtype=bool)
    outcomes = visit_outcomes(cohort, target, everyone if training is None else training)
    # Someone who is never diagnosed is at the first stage until their recorded onset.
    undiagnosed = np.logical_and.reduceat(np.isnan(cohort.stage), cohort.offsets[:-1])[person]
    stage = np.where(undiagnosed & outcomes.assessed, 0, cohort.current_stage)
    before = ~(outcomes.ill <= 0) & ~(outcomes.age >= cohort.earliest("death_age"))
    at_risk = before & (stage == start)
    first = np.minimum.reduceat(np.where(at_risk, outcomes.age, np.inf), cohort.offsets[:-1])
    rows = np.flatnonzero(before & (outcomes.age >= first[person]))
    return Points.followed(rows, person[rows], outcomes.take(rows), horizon), at_risk[rows]


def require_enough(name: str, points: Points) -> None:
    """Refuse points from which nothing can be learned, saying why."""
    if not len(points):
        raise UserError(
            f"Task {name} has nobody at risk: no visit is at its from_stage before conversion. "
            "Check the diagnoses with `trajecta check`. If their column was left out, name it as "
            "`diagnosis`, or as `event` beside an `end_age`, in a mapping file (docs/formats.md)."
        )
    if points.outcomes:
        longest = np.fmax(points.outcomes.well, points.outcomes.ill).max()
        if longest < points.horizon:
            raise UserError(
                f"Task {name} has a horizon of {points.horizon:g} years, but the longest follow-up "
                f"is {longest:.1f} years. Shorten horizon_years."
            )
    for label, outcome in enumerate(points.classes):
        people = len(np.unique(points.person[points.evidence == label]))
        if people < MIN_PEOPLE_A_CLASS:
            have = "1 person has" if people == 1 else f"{people} people have"
            raise UserError(
                f"Task {name} has too few events: {have} the outcome '{outcome}' at "
                f"a horizon of {points.horizon:g} years, and at least {MIN_PEOPLE_A_CLASS} are "
                "needed for training. Change horizon_years, add people or remove the task."
            )


def candidate_tasks(cohort: Cohort, horizon_years: float) -> dict[str, Task]:
    """The standard tasks that fit the stages on record; for a study's own, each to the next."""
    if cohort.stages == STAGES:
        has_mci = bool((cohort.stage == STAGES.index("MCI")).any())
        steps = {
            name: (task.from_stage, task.to_stage)
            for name, task in STANDARD_TASKS.items()
            if has_mci == ("MCI" in (task.from_stage, task.to_stage))
        }
    else:
        steps = {task_name(*step): step for step in pairwise(cohort.stages)}
    return {
        name: Task.parse(
            {"from_stage": start, "to_stage": to, "horizon_years": horizon_years}, name
        )
        for name, (start, to) in steps.items()
    }


def feasible_tasks(cohort: Cohort, horizon_years: float) -> dict[str, Task]:
    """The candidate tasks that have enough events. If none has, the error says why."""
    tasks, reasons = {}, []
    for name, task in candidate_tasks(cohort, horizon_years).items():
        try:
            require_enough(name, prediction_points(cohort, task))
        except UserError as reason:
            reasons.append(str(reason))
        else:
            tasks[name] = task
    if not tasks:
        raise UserError("\n".join(reasons))
    return tasks


def task_flow(cohort: Cohort, points: Points) -> tuple[FlowStep, ...]:
    """Who is at risk and what followed. A person can count under several outcomes."""
    died = points.died_first
    groups = {"at risk": np.ones(len(points), dtype=bool)}
    groups |= {name: (points.label == label) & ~died for label, name in enumerate(points.classes)}
    groups |= {"died first": died, "outcome unknown": points.label == UNLABELLED}
    steps = [
        FlowStep(what, len(np.unique(points.person[chosen])), int(chosen.sum()))
        for what, chosen in groups.items()
    ]
    never = len(cohort.offsets) - 1 - steps[0].people
    return FlowStep("not at risk", never, len(cohort.visits) - len(points)), *steps


def task_name(start: str, target: str) -> str:
    """The name of a conversion between two stages, such as `mci_to_dementia`."""
    for name, task in STANDARD_TASKS.items():
        if (task.from_stage, task.to_stage) == (start, target):
            return name
    words = (re.sub(r"[^a-z0-9]+", "_", stage.lower())[:25].strip("_") for stage in (start, target))
    name = "_to_".join(words)
    return name if name[0].isalpha() else f"stage_{name}"


def _retrospective(cohort: Cohort, points: Points) -> Points:
    """One point a person, as in the papers: the last before conversion, in matched groups."""
    last = points.last_of_each_person()
    assert last.outcomes
    converts = last.outcomes.seen_ill
    stayed = np.bincount(points.person)[last.person] == np.diff(cohort.offsets)[last.person]
    label = converts.astype(np.int64)
    last = Points.labelled(last.rows, last.person, label, last.horizon, last.classes)
    last = last.take(converts | stayed)
    sex = cohort.labels("sex")[last.rows]
    return last.take(matched_groups(last.label == 1, cohort.numbers("age")[last.rows], sex))


def _next_diagnosis_points(cohort: Cohort, horizon: float) -> Points:
    """The label is the diagnosis nearest to the horizon, within half a horizon either side."""
    age, person = cohort.numbers("age"), cohort.histories.person
    rows = np.flatnonzero(~np.isnan(cohort.current_stage))
    known = np.flatnonzero(~np.isnan(cohort.stage))
    # People are laid end to end on one clock, so that one search serves them all.
    clock = age + person * (np.ptp(age) + 3 * horizon)
    after = np.searchsorted(clock[known], clock[rows] + horizon)
    either: Ints = known[np.clip([after - 1, after], 0, len(known) - 1)]
    miss = np.round(np.abs(age[either] - age[rows] - horizon), 6)
    miss[person[either] != person[rows]] = np.inf
    nearest = either[miss.argmin(axis=0), np.arange(len(rows))]
    label = np.where(miss.min(axis=0) <= horizon / 2, cohort.stage[nearest], UNLABELLED)
    return Points.labelled(rows, person[rows], label.astype(np.int64), horizon, cohort.stages)
