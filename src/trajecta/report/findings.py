"""Everything that the report says about one task, worked out and not yet worded or drawn."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from trajecta.bundle.store import Bundle
from trajecta.cohort.points import UNLABELLED, Points
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task
from trajecta.inference.risk import RiskModel
from trajecta.metrics.curves import Curves, trace
from trajecta.metrics.disclosure import is_small, rarest_outcome
from trajecta.metrics.importance import Importance, permutation_importance
from trajecta.metrics.performance import Figures, Predictions, compare
from trajecta.metrics.resampling import count_people
from trajecta.metrics.subgroups import Breakdown, Subgroup, break_down, subgroup
from trajecta.options import Options
from trajecta.report.courses import Courses, average_courses
from trajecta.report.flow import OutcomeCounts, Step, count_outcomes, participant_flow
from trajecta.report.participants import Table, cohort_table
from trajecta.training.leaderboard import BASELINE, UNCHANGED

REFERENCES = (BASELINE, UNCHANGED)
DESCRIBED_MEASURES = 6
SET_ASIDE = {
    "test": "Set aside: training people",
    "cv": "Set aside: too few test people to score",
    "external": "",
}


class ReportSettings(Options):
    resamples: int = Field(1000, ge=200, le=20_000)
    smallest_group: int = Field(10, ge=3)
    threshold: float | None = Field(None, gt=0, lt=1)  # None: the training people's observed risk
    imaging_model: dict[str, Any] = Field(
        {"family": "ensemble", "trees": 20, "kernel_features": 50}
    )


@dataclass(frozen=True)
class Assessment:
    """The models of one task, and the people on whom they are judged."""

    name: str
    task: Task
    cohort: Cohort
    champion: str
    bundles: dict[str, Bundle]
    basis: Literal["test", "cv", "external"]  # whose predictions are `judged`
    at_risk: Points  # everyone's. The points below are those with a known outcome
    judged: Predictions
    everyone: Predictions  # subgroups need all the people that there are
    parts: dict[str, Points]  # the columns of the tables that describe the people
    # For a risk: by year, the same people with their chances by then, and the champion's risks.
    over_time: dict[float, Predictions]
    has_deaths: bool  # whether the cohort's deaths are on record

    @property
    def bundle(self) -> Bundle:
        return self.bundles[self.champion]

    @property
    def is_conversion(self) -> bool:
        return self.task.kind == "conversion"

    @property
    def gives_risk(self) -> bool:
        return self.task.gives_risk

    @property
    def simulated(self) -> bool:
        return self.cohort.simulated or self.bundle.manifest.simulated


@dataclass(frozen=True)
class Year:
    """The champion at one horizon."""

    figures: Figures
    seen: float | None  # the share of visits whose outcome was seen; None if few people's was not


@dataclass(frozen=True)
class Findings:
    assessment: Assessment
    flow: list[Step]
    people: int  # of those judged
    threshold: float
    by_model: dict[str, Figures]
    curves: dict[str, Curves]  # by model for a conversion, and the champion's by diagnosis
    over_time: dict[float, Year]
    everyone: Subgroup
    subgroups: dict[str, Breakdown]
    importance: Importance
    outcomes: OutcomeCounts
    characteristics: Table
    courses: Courses

    @property
    def figures(self) -> Figures:
        return self.by_model[self.assessment.champion]


def examine(assessment: Assessment, settings: ReportSettings) -> Findings:
    cohort, points, smallest = assessment.cohort, assessment.judged.points, settings.smallest_group
    task, at_risk, parts = assessment.task, assessment.at_risk, list(assessment.parts.values())
    fewer = settings.resamples // 4  # for what is only drawn, or comes in dozens
    threshold = _threshold(assessment, settings)
    by_model = compare(
        assessment.judged, settings.resamples, REFERENCES, threshold, assessment.gives_risk
    )
    model = RiskModel(assessment.bundle)
    importance = permutation_importance(model, cohort.histories, at_risk, fewer)
    measures = tuple(name for name in importance.moves if name in model.measures)

    outcomes = count_outcomes(task, parts, smallest)
    if assessment.basis == "test":
        everyone = subgroup("Everyone", assessment.everyone, smallest, fewer)
    else:
        everyone = Subgroup("Everyone", count_people(points.person), len(points), None, by_model)
    subgroups = break_down(cohort, assessment.everyone, smallest, fewer)
    everyone = replace(everyone, converters=sum(outcomes.converters or ()) or None)
    if not outcomes.converters:  # the withheld counts would follow from the subgroups'
        for own in subgroups.values():
            own.groups[:] = [replace(group, converters=None) for group in own.groups]

    return Findings(
        assessment=assessment,
        flow=participant_flow(cohort, task, at_risk, points, SET_ASIDE[assessment.basis]),
        people=count_people(points.person),
        threshold=threshold,
        by_model=by_model,
        curves=_curves(assessment, smallest, fewer),
        over_time=_over_time(assessment, by_model[assessment.champion], smallest, fewer),
        everyone=everyone,
        subgroups=subgroups,
        importance=importance,
        outcomes=outcomes,
        characteristics=cohort_table(cohort, parts, measures[:DESCRIBED_MEASURES], smallest),
        courses=average_courses(cohort.histories, assessment.everyone.points, measures, smallest),
    )


def _threshold(assessment: Assessment, settings: ReportSettings) -> float:
    if not assessment.is_conversion:  # the likeliest diagnosis is called
        return 0.5 if len(assessment.at_risk.classes) == 2 else np.nan
    # For calibrated risks, cutting at the prevalence maximises sensitivity plus specificity.
    return settings.threshold or float(assessment.bundle.manifest.metrics["cv"]["observed_risk"])


def _over_time(
    assessment: Assessment, headline: Figures, smallest: int, resamples: int
) -> dict[float, Year]:
    found = {}
    for year, own in assessment.over_time.items():
        if rarest_outcome(own.points)[0] < smallest:
            continue
        figures = headline
        if year != assessment.task.horizon_years:
            figures = compare(own, resamples, calibration=True)[assessment.champion]
        unseen = own.points.label == UNLABELLED
        hide = is_small(count_people(own.points.person[unseen]), smallest)
        found[year] = Year(figures, None if hide else float(1 - unseen.mean()))
    return found


def _curves(assessment: Assessment, smallest: int, resamples: int) -> dict[str, Curves]:
    points, by_model = assessment.judged.points, assessment.judged.by_model
    if assessment.is_conversion:
        drawn = {
            name: (by_model[name], 1)
            for name in (assessment.champion, BASELINE)
            if name in by_model
        }
    else:
        drawn = {name: (by_model[assessment.champion], k) for k, name in enumerate(points.classes)}
    return {
        name: trace(probabilities[:, outcome], points, outcome, smallest, resamples)
        for name, (probabilities, outcome) in drawn.items()
    }
