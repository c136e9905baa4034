"""A paper's experiment, as its YAML file states it."""

from importlib.resources import files
from typing import Any, Literal, Self

import yaml

from trajecta.cohort.tasks import Task
from trajecta.errors import unknown_name
from trajecta.options import Options
from trajecta.training.recipes import Recipe, published_settings

PAPERS = ("A", "B", "C", "F")


class Row(Options):
    label: str
    model: dict[str, Any]  # as under `models:`, laid over the family's published settings
    measures: tuple[str, ...] | Literal["imaging", "all"] = "all"
    vote: Literal["soft", "hard"] | None = None
    sees_test_people: bool = False  # with their labels hidden, as paper F trains
    published: dict[str, dict[str, float]] = {}  # noqa: RUF012  (by task, then figure)


class Size(Options):
    training_fractions: tuple[float, ...] = (0.8,)  # published figures are for the last
    runs: int = 1  # random splits, averaged
    folds: int | None = None  # a cross-validation of the training people as well
    people: int | None = None  # at most this many, one row each
    models: dict[str, dict[str, Any]] = {}  # noqa: RUF012  (further settings, by family)


class Protocol(Options):
    title: str
    departures: tuple[str, ...]
    tasks: dict[str, Task]
    min_visits: int = 1
    needs_genotypes: bool = False
    rows: tuple[Row, ...]
    full: Size
    reduced: Size

    @classmethod
    def of_paper(cls, paper: str) -> Self:
        if paper not in PAPERS:
            raise unknown_name("paper", paper, PAPERS)
        return cls.parse(yaml.safe_load((files(__package__) / f"{paper}.yml").read_bytes()), paper)

    def recipe(self, row: Row, reduced: bool) -> Recipe:
        family = row.model["family"]
        settings = self.reduced.models.get(family, {})
        if not reduced:
            settings = published_settings(family) | self.full.models.get(family, {})
        if family == "published":  # head size comes with the volumes, but is no feature here
            settings = settings | {"measures": row.measures}
        return Recipe.parse(family, settings | row.model)
