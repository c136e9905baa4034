"""One task on one cohort, with its people split for training, cross-validation and testing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.histories import Histories, stage_indicators
from trajecta.cohort.points import Points
from trajecta.cohort.splits import is_test_person, person_folds
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, prediction_points, require_enough, visits_before_onset
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.models.risk_curves.completion import Completion, last_assessed, time_bins
from trajecta.models.risk_curves.hazard_model import MIN_SCORE
from trajecta.options import Name, Options
from trajecta.parallel import run_jobs
from trajecta.training.failures import Failure, attempt
from trajecta.training.folds import Fold, fit_fold, with_reference

REPORTED_YEARS = (1, 2, 3, 5, 7, 10, 15)


class SplitSettings(Options):
    test_fraction: float = Field(default=0.2, ge=0, le=0.9)
    salt: str = "trajecta"  # with the id, decides a person's side for good
    folds: int = Field(default=5, ge=2, le=50)
    repeats: int = Field(default=1, ge=1, le=100)
    seed: int = Field(default=0, ge=0, lt=2**32)  # for the folds and models, never the test split


@dataclass(frozen=True)
class Study:
    """`train` and `test` carry each point's chances by a reference that never saw its person."""

    name: str
    task: Task
    cohort: Cohort
    split: SplitSettings
    prepared: Sequence[Fold] = field(default=(), repr=False)  # `fitted`, if it is at hand
    trains: bool = True  # or only gives outcomes, for which fewer events will do

    @cached_property
    def is_test_person(self) -> Mask:
        """(people,)"""
        subjects = self.cohort.histories.subjects
        return is_test_person(subjects, self.split.test_fraction, self.split.salt)

    @cached_property
    def points(self) -> Points:
        """Everyone's, with only what was seen as their chances."""
        return prediction_points(self.cohort, self.task, ~self.is_test_person)

    @cached_property
    def in_training(self) -> Mask:
        """(points,)"""
        chosen = ~self.is_test_person[self.points.person]
        if self.trains:
            require_enough(self.name, self.points.take(chosen))
        return chosen

    @cached_property
    def folds(self) -> Ints:
        """(repeats, training points) the fold that holds each point out."""
        train, split = self.points.take(self.in_training), self.split
        seeds = range(split.seed, split.seed + split.repeats)
        return np.array([person_folds(train.person, train.evidence, split.folds, s) for s in seeds])

    @cached_property
    def held_out(self) -> list[tuple[int, Mask]]:
        """For each fold of each repeat: the repeat, and which training points are held out."""
        return [
            (repeat, folds == fold)
            for repeat, folds in enumerate(self.folds)
            for fold in np.unique(folds)
        ]

    @cached_property
    def edges(self) -> Floats | None:
        """For a risk, the bins of time. They end with the training people's follow-up."""
        return time_bins(self.points.take(self.in_training)) if self.task.gives_risk else None

    @property
    def years(self) -> Floats:
        """The times at which a risk is evaluated, the horizon among them."""
        assert self.edges is not None
        within = [year for year in REPORTED_YEARS if year <= self.edges[-1]]
        return np.unique([*within, self.task.horizon_years]).astype(np.float64)

    @cached_property
    def fitted(self) -> Sequence[Fold]:
        """One for each of `held_out`, and last the one for all the training people."""
        return self.prepared or [job() for job in self.fold_jobs()]

    def fold_jobs(self) -> list[Callable[[], Fold]]:
        histories, train = self.cohort.histories, self.points.take(self.in_training)
        shared = histories, self._visits, self.edges, stage_indicators(self.cohort.stages)
        parts = [*(train.take(~held) for _, held in self.held_out), train]
        return [
            partial(_fit_fold, part, self.unread, self.cohort.derived, *shared) for part in parts
        ]

    def completion(self, fold: Fold) -> Completion | None:
        """For a risk, of all the points, by the reference of `fold`."""
        if self.edges is None or fold.hazards is None:
            return None
        assert self._visits
        assert self._visits.outcomes
        last, owner = last_assessed(self._visits.person, self._visits.outcomes)
        owner = owner[self._visits.rows.searchsorted(self.points.rows)]
        ages = self.cohort.histories.age[self.points.rows]
        return Completion(
            self.edges[:-1], fold.hazards, self._visits.outcomes.take(last), owner, ages
        )

    def labelled_by(self, fold: Fold, which: Ints) -> Points:
        """Some of the points to learn from, with their chances by the reference of `fold`."""
        points, completion = self.points.take(which), self.completion(fold)
        if not (completion and points.outcomes):
            return points
        followed, points = points.outcomes.end > 0, completion.take(which).applied_to(points)
        # Where nothing at all followed, the chance would only teach the reference's own opinion.
        return replace(points, weights=points.weights * followed)

    @cached_property
    def unseen_completion(self) -> Completion | None:
        """Of all the points, each by a reference that was fitted without its person."""
        if not (self.task.gives_risk and (completion := self.completion(self.fitted[-1]))):
            return None
        hazards, owners = completion.hazards.copy(), completion.owner[self.in_training]
        for (repeat, held), fold in zip(self.held_out, self.fitted, strict=False):
            if repeat == 0 and fold.hazards is not None:
                hazards[owners[held]] = fold.hazards[owners[held]]
        return replace(completion, hazards=hazards)

    @cached_property
    def scored(self) -> Points:
        """All the points, with the chances on which models are scored."""
        completion = self.unseen_completion
        return completion.applied_to(self.points) if completion else self.points

    def scored_at(self, years: float) -> Points:
        """For a risk, the same at another horizon."""
        points, completion = self.points, self.unseen_completion
        assert completion
        assert points.outcomes
        return completion.applied_to(
            Points.followed(points.rows, points.person, points.outcomes, years)
        )

    @cached_property
    def train(self) -> Points:
        return self.scored.take(self.in_training)

    @cached_property
    def test(self) -> Points:
        return self.scored.take(~self.in_training)

    @property
    def unread(self) -> tuple[str, ...]:
        """The covariates that models may not read: the diagnosis, unless it is what they follow."""
        use_diagnosis = self.task.kind == "next_diagnosis" and self.task.use_diagnosis
        return () if use_diagnosis else stage_indicators(self.cohort.stages)

    @property
    def parameters(self) -> dict[str, Any]:
        """Every setting that shaped this study, keyed as in the parameter file."""
        return {
            "cohort": self.cohort.provenance.get("parameters"),
            "tasks": {self.name: self.task.model_dump(mode="json")},
            "split": self.split.model_dump(mode="json"),
        }

    @cached_property
    def _visits(self) -> Points | None:
        if not self.task.gives_risk:
            return None
        return visits_before_onset(self.cohort, self.task, ~self.is_test_person)[0]


Prepared = Mapping[str, Sequence[Fold] | Failure]


class _StudySettings(Options):
    tasks: dict[Name, Task] = Field(min_length=1)
    split: SplitSettings


def define_studies(
    cohort: Cohort, tasks: object, split: object, prepared: Prepared | None = None
) -> list[Study]:
    """From the `tasks` and `split` parameters, less those that `prepared` has as failed."""
    settings = _StudySettings.parse({"tasks": tasks, "split": split}, "parameters")
    folds = {name: (prepared or {}).get(name, ()) for name in settings.tasks}
    return [
        Study(name, settings.tasks[name], cohort, settings.split, own)
        for name, own in folds.items()
        if not isinstance(own, Failure)
    ]


def prepare_studies(studies: Sequence[Study]) -> Prepared:
    """Each task's fitted folds, or why it cannot be trained. At least one must be trainable."""
    jobs = {study.name: attempt(study.fold_jobs) for study in studies}
    waiting = [job for own in jobs.values() if not isinstance(own, Failure) for job in own]
    results = iter(run_jobs(attempt, waiting, "outcomes"))
    prepared: dict[str, Sequence[Fold] | Failure] = {}
    for name, own in jobs.items():
        folds: list[Any] = [own] if isinstance(own, Failure) else [next(results) for _ in own]
        prepared[name] = next((fold for fold in folds if isinstance(fold, Failure)), folds)
    reasons = [found.reason for found in prepared.values() if isinstance(found, Failure)]
    if len(reasons) == len(prepared):
        raise UserError("\n".join(reasons))
    return prepared


def with_outcomes(cohort: Cohort, *models: RiskModel) -> Study:
    """A study of the models' task in which nobody is set aside, for scoring them as they are.

    Its reference also reads their scores, with weights that this cohort decides. A small cohort
    could not learn afresh what they know, and would fill in outcomes that understate them.
    """
    manifest = models[0].bundle.manifest
    task, scores = Task.parse(manifest.contract["task"], "the bundle's task"), {}
    if task.gives_risk and len(rows := visits_before_onset(cohort, task)[0].rows):
        for number, model in enumerate(models):
            risk = model.probabilities(cohort.histories, rows)[:, 1].clip(MIN_SCORE, 1 - MIN_SCORE)
            column = scores[f"(score {number})"] = np.full(len(cohort.visits), np.nan)
            column[rows] = np.log(-np.log1p(-risk))
    visits = pd.concat([cohort.visits, pd.DataFrame(scores, cohort.visits.index)], axis=1)
    informed = replace(cohort, visits=visits, covariates=(*cohort.covariates, *scores))
    return Study(manifest.name, task, informed, SplitSettings(test_fraction=0), trains=False)


def _fit_fold(
    points: Points,
    unread: tuple[str, ...],
    derived: dict[str, str],
    histories: Histories,
    visits: Points | None,
    edges: Floats | None,
    indicators: tuple[str, ...],
) -> Fold:
    fold = fit_fold(histories, points, unread, derived)
    if visits is None or edges is None:
        return fold
    seen = np.isin(visits.person, points.person)
    return with_reference(fold, histories, visits, seen, edges, indicators)
