"""One task on one cohort, with its people split for training, cross-validation and testing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from trajecta.arrays import Ints, Mask
from trajecta.cohort.points import Points
from trajecta.cohort.splits import is_test_person, person_folds
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, prediction_points, require_enough
from trajecta.options import Name, Options


class SplitSettings(Options):
    test_fraction: float = Field(default=0.2, ge=0, le=0.9)
    salt: str = "trajecta"  # with the id, decides a person's side for good
    folds: int = Field(default=5, ge=2, le=50)
    repeats: int = Field(default=1, ge=1, le=100)
    seed: int = Field(
        default=0, ge=0, lt=2**32
    )  # for the folds and the models, never the test split


@dataclass(frozen=True)
class Study:
    name: str
    task: Task
    cohort: Cohort
    split: SplitSettings

    @cached_property
    def points(self) -> Points:
        return prediction_points(self.cohort, self.task)

    @cached_property
    def train(self) -> Points:
        points = self.points.take(~self._is_test)
        require_enough(self.name, points)
        return points

    @cached_property
    def test(self) -> Points:
        return self.points.take(self._is_test)

    @cached_property
    def folds(self) -> Ints:
        """(repeats, training points) the fold that holds each point out."""
        train, split = self.train, self.split
        seeds = range(split.seed, split.seed + split.repeats)
        return np.array([person_folds(train.person, train.label, split.folds, s) for s in seeds])

    @property
    def use_diagnosis(self) -> bool:
        return self.task.kind == "next_diagnosis" and self.task.use_diagnosis

    @property
    def parameters(self) -> dict[str, Any]:
        """Every setting that shaped this study, keyed as in the parameter file."""
        return {
            "cohort": self.cohort.provenance.get("parameters"),
            "tasks": {self.name: self.task.model_dump(mode="json")},
            "split": self.split.model_dump(mode="json"),
        }

    @cached_property
    def _is_test(self) -> Mask:
        subjects = self.cohort.histories.subjects
        is_test = is_test_person(subjects, self.split.test_fraction, self.split.salt)
        return is_test[self.points.person]


class _StudySettings(Options):
    tasks: dict[Name, Task] = Field(min_length=1)
    split: SplitSettings


def define_studies(cohort: Cohort, tasks: object, split: object) -> list[Study]:
    """From the `tasks` and `split` parameters."""
    settings = _StudySettings.parse({"tasks": tasks, "split": split}, "parameters")
    return [Study(name, task, cohort, settings.split) for name, task in settings.tasks.items()]
