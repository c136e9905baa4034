"""What is predicted, at which visits, and what the answer turned out to be."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from trajecta.arrays import Ints
from trajecta.cohort.histories import STAGES
from trajecta.cohort.matching import matched_groups
from trajecta.cohort.points import UNLABELLED, Points, Status
from trajecta.cohort.table import Cohort, FlowStep
from trajecta.errors import UserError
from trajecta.options import Options

Stage = Literal["CN", "MCI", "Dementia"]
MIN_PEOPLE_A_CLASS = 10
CONVERSION_CLASSES = ("not converted", "converted")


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
        if STAGES.index(self.from_stage) >= STAGES.index(self.to_stage):
            raise ValueError(f"to_stage must be later than from_stage in {', '.join(STAGES)}")
        if self.kind == "next_diagnosis" and self.design == "retrospective":
            raise ValueError("only a conversion task can be retrospective")
        return self


STANDARD_TASKS = {
    "normal_to_mci": Task(from_stage="CN", to_stage="MCI"),
    "mci_to_dementia": Task(from_stage="MCI", to_stage="Dementia"),
    "normal_to_dementia": Task(from_stage="CN", to_stage="Dementia"),
}


def prediction_points(cohort: Cohort, task: Task) -> Points:
    if task.kind == "next_diagnosis":
        return _next_diagnosis_points(cohort, task.horizon_years)
    points = _conversion_points(cohort, task)
    return _retrospective(cohort, points) if task.design == "retrospective" else points


def require_enough(name: str, points: Points) -> None:
    """Refuse points from which nothing can be learned, saying why."""
    if not len(points):
        raise UserError(
            f"Task {name} has nobody at risk: no visit is at its from_stage before conversion. "
            "Check the diagnoses with `trajecta check`, or remove the task."
        )
    if points.censorable and points.time.max() < points.horizon:
        raise UserError(
            f"Task {name} has a horizon of {points.horizon:g} years, but the longest follow-up is "
            f"{points.time.max():.1f} years. Shorten horizon_years."
        )
    for label, outcome in enumerate(points.classes):
        people = len(np.unique(points.person[points.label == label]))
        if people < MIN_PEOPLE_A_CLASS:
            raise UserError(
                f"Task {name} has too few events: {people} people have the outcome '{outcome}' at "
                f"a horizon of {points.horizon:g} years, and at least {MIN_PEOPLE_A_CLASS} are "
                "needed for training. Change horizon_years, add people or remove the task."
            )


def candidate_tasks(cohort: Cohort, horizon_years: float) -> dict[str, Task]:
    """The standard tasks that fit the stages which the cohort records."""
    has_mci = bool((cohort.stage == STAGES.index("MCI")).any())
    return {
        name: Task.parse(task.model_dump() | {"horizon_years": horizon_years}, name)
        for name, task in STANDARD_TASKS.items()
        if has_mci == ("MCI" in (task.from_stage, task.to_stage))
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
    within = points.time <= points.horizon
    died = points.censorable & (points.status == Status.DIED) & within
    groups = {"at risk": np.ones(len(points), dtype=bool)}
    groups |= {name: (points.label == label) & ~died for label, name in enumerate(points.classes)}
    groups |= {"died first": died, "outcome unknown": points.label == UNLABELLED}
    steps = [
        FlowStep(what, len(np.unique(points.person[chosen])), int(chosen.sum()))
        for what, chosen in groups.items()
    ]
    never = len(cohort.offsets) - 1 - steps[0].people
    return FlowStep("not at risk", never, len(cohort.visits) - len(points)), *steps


def _conversion_points(cohort: Cohort, task: Task) -> Points:
    age, starts = cohort.numbers("age"), cohort.offsets[:-1]
    person = np.repeat(np.arange(len(starts)), np.diff(cohort.offsets))
    stage, current = cohort.stage, cohort.current_stage
    if "event_age" in cohort.visits:  # then someone who is never diagnosed is well until theirs
        undiagnosed = np.logical_and.reduceat(np.isnan(stage), starts)[person]
        stage, current = np.where(undiagnosed, 0, [stage, current])

    reached = np.where(stage >= STAGES.index(task.to_stage), age, np.nan)
    converted = np.fmin.reduceat(np.fmin(reached, cohort.numbers("event_age")), starts)[person]
    assessed = np.fmax(np.where(np.isnan(stage), np.nan, age), cohort.numbers("followup_age"))
    last_known = np.fmax.reduceat(assessed, starts)[person]
    died = np.fmin.reduceat(cohort.numbers("death_age"), starts)[person]

    at_stage = current == STAGES.index(task.from_stage)
    rows = np.flatnonzero(at_stage & ~(age >= converted) & ~(age >= died))
    # Rounding keeps 73.1 - 70.1 from falling short of a three-year horizon.
    to_conversion, to_death, to_last = (
        np.round(end[rows] - age[rows], 6) for end in (converted, died, last_known)
    )
    # A death beyond the horizon says nothing about dementia between the last visit and then.
    ended = [~np.isnan(to_conversion), to_death <= task.horizon_years]
    time = np.select(ended, [to_conversion, to_death], np.maximum(to_last, 0))
    status = np.select(ended, [Status.CONVERTED, Status.DIED], Status.CENSORED)
    label = ((status == Status.CONVERTED) & (time <= task.horizon_years)).astype(np.int64)
    label[(status == Status.CENSORED) & (time < task.horizon_years)] = UNLABELLED
    return Points(
        rows, person[rows], label, time, status, task.horizon_years, CONVERSION_CLASSES, True
    )


def _retrospective(cohort: Cohort, points: Points) -> Points:
    """One point a person, as in the papers: the last before conversion, in matched groups."""
    last = points.take(np.diff(points.person, append=-1) != 0)
    converts = last.status == Status.CONVERTED
    at_risk_visits = np.bincount(points.person)[last.person]
    stayed = at_risk_visits == np.diff(cohort.offsets)[last.person]
    last = replace(last, label=converts.astype(np.int64), censorable=False).take(converts | stayed)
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
    time, status = np.full(len(rows), horizon), np.full(len(rows), Status.CENSORED)
    return Points(rows, person[rows], label.astype(np.int64), time, status, horizon, STAGES, False)
