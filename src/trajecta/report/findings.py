"""Everything that the report says about one task, worked out and not yet worded or drawn."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from trajecta.bundle.store import Bundle
from trajecta.cohort.points import Points
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task
from trajecta.inference.risk import RiskModel
from trajecta.metrics.curves import Curves, trace
from trajecta.metrics.disclosure import rarest_outcome
from trajecta.metrics.importance import Importance, permutation_importance
from trajecta.metrics.performance import Figures, Predictions, compare
from trajecta.metrics.resampling import count_people
from trajecta.metrics.subgroups import Breakdown, break_down
from trajecta.options import Options
from trajecta.report.courses import Courses, average_courses
from trajecta.report.participants import Table, cohort_table, outcome_table
from trajecta.training.leaderboard import BASELINE, UNCHANGED

REFERENCES = (BASELINE, UNCHANGED)
DESCRIBED_MEASURES = 6
IMAGE_MEASURES = 14


class ReportSettings(Options):
    resamples: int = Field(1000, ge=200, le=20_000)
    smallest_group: int = Field(10, ge=3)
    threshold: float | None = Field(None, gt=0, lt=1)  # None: the training people's observed risk
    imaging_model: dict[str, Any] = Field(
        {"family": "ensemble", "trees": 20, "kernel_features": 50}
    )


@dataclass(frozen=True)
class Assessment:
    """Models put to the proof on one task."""

    name: str
    task: Task
    cohort: Cohort
    champion: str
    bundles: dict[str, Bundle]
    basis: Literal["test", "cv", "external"]  # whose predictions are `judged`
    judged: Predictions
    everyone: Predictions  # subgroups need all the people that there are
    parts: dict[str, Points]  # the columns of the tables that describe the people
    # For a risk: by year, the same people with their chances by then, and the models' risks.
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
class Findings:
    assessment: Assessment
    at_risk: int
    people: int  # of those judged
    converters: int  # people with the last class as an outcome
    threshold: float
    by_model: dict[str, Figures]
    curves: dict[str, Curves]  # by model for a conversion, and the champion's by diagnosis
    over_time: dict[float, dict[str, Figures]]  # by year, then by model
    subgroups: dict[str, Breakdown]
    importance: Importance
    outcomes: Table
    characteristics: Table
    courses: Courses

    @property
    def figures(self) -> Figures:
        return self.by_model[self.assessment.champion]


def examine(assessment: Assessment, settings: ReportSettings) -> Findings:
    cohort, points, smallest = assessment.cohort, assessment.judged.points, settings.smallest_group
    # For calibrated risks, cutting at the prevalence maximises sensitivity plus specificity.
    prevalence = assessment.bundle.manifest.metrics["cv"].get("observed_risk", np.nan)
    threshold = settings.threshold or prevalence
    fewer = settings.resamples // 4  # for what is only drawn, or comes in dozens
    model = RiskModel(assessment.bundle)
    importance = permutation_importance(model, cohort.histories, points, fewer)
    measures = tuple(name for name in importance.rise if name in model.measures)
    parts = list(assessment.parts.values())
    return Findings(
        assessment,
        count_people(assessment.everyone.points.person),
        count_people(points.person),
        count_people(points.person[points.evidence == len(points.classes) - 1]),
        threshold,
        compare(
            assessment.judged, settings.resamples, REFERENCES, threshold, assessment.gives_risk
        ),
        _curves(assessment, smallest, fewer),
        {
            year: compare(own, fewer, calibration=True)
            for year, own in assessment.over_time.items()
            if rarest_outcome(own.points)[0] >= smallest
        },
        break_down(cohort, assessment.everyone, smallest, fewer),
        importance,
        outcome_table(cohort, parts, smallest),
        cohort_table(cohort, parts, measures[:DESCRIBED_MEASURES], smallest),
        average_courses(
            cohort.histories, assessment.everyone.points, measures[:IMAGE_MEASURES], smallest
        ),
    )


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
