"""From a cohort's points to a trained model, by the name of its family."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from trajecta import models
from trajecta.errors import UserError, unknown_name
from trajecta.locations import FAMILIES
from trajecta.models.contract import Trained, TrainingSet
from trajecta.options import Name, Options
from trajecta.training.own_families import import_own, own_families


@dataclass(frozen=True)
class Recipe:
    """One entry under `models:`: a family and its settings."""

    name: str
    family: str
    settings: Options
    description: str  # one line: the settings' own, or the first of the family's docstring
    train: Callable[[TrainingSet, Any, int], Trained]

    @classmethod
    def parse(cls, name: str, entry: dict[str, Any] | None) -> Self:
        given = dict(entry or {})
        family = str(given.pop("family", name))
        module = _family(family)
        try:
            TypeAdapter(Name).validate_python(name)  # it also names the model's files
        except ValidationError:
            raise UserError(f"Name the model {name!r} in a-z, 0-9 and _, from a letter.") from None
        settings = getattr(module, "Settings", Options).parse(given, f"models.{name}")
        summary = (module.__doc__ or "").strip().partition("\n")[0]
        return cls(name, family, settings, getattr(settings, "description", summary), module.fit)

    def fit(self, training: TrainingSet, seed: int) -> Trained:
        return self.train(training, self.settings, seed)

    def describe(self) -> dict[str, Any]:
        return {"family": self.family, **self.settings.model_dump(mode="json")}


def published_settings(family: str) -> dict[str, Any]:
    """The sizes in the family's paper, where they differ from the defaults."""
    settings: Options | None = getattr(_family(family), "PUBLISHED", None)
    return settings.model_dump() if settings else {}


def _family(name: str) -> ModuleType:
    """One of ours, a module in families/, or any module by its dotted name."""
    if name.startswith("sklearn."):
        raise UserError(f"For a classifier, write `family: classifier` and `class: {name}`.")
    own, built_in = own_families(), _built_in(name)
    if built_in and name in own:
        raise UserError(f"{name} is the name of a built-in family. Rename {FAMILIES}/{name}.py.")
    if built_in:
        return built_in
    if name not in own and "." not in name:
        ours = (found.name for found in iter_modules(models.__path__) if _built_in(found.name))
        raise unknown_name("model family", name, [*ours, *own])
    module = import_own(name if "." in name else f"{FAMILIES}.{name}")
    settings = getattr(module, "Settings", Options)
    if not (
        hasattr(module, "fit") and isinstance(settings, type) and issubclass(settings, Options)
    ):
        raise UserError(
            f"The family {name} needs a function fit(training, settings, seed), and its Settings, "
            "if it has any, must be a subclass of trajecta.options.Options."
        )
    return module


def _built_in(name: str) -> ModuleType | None:
    if name not in (found.name for found in iter_modules(models.__path__)):
        return None
    module = import_module(f"{models.__name__}.{name}")
    return module if hasattr(module, "Settings") else None
