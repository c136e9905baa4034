"""From a cohort's points to a trained model, by the name of its family."""

from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any, Self

from trajecta import models
from trajecta.errors import unknown_name
from trajecta.models.contract import Trained, TrainingSet
from trajecta.options import Options


@dataclass(frozen=True)
class Recipe:
    """One entry under `models:`: a family and its settings."""

    name: str
    family: str
    settings: Options

    @classmethod
    def parse(cls, name: str, entry: dict[str, Any] | None) -> Self:
        settings = dict(entry or {})
        family = str(settings.pop("family", name))
        return cls(name, family, _family(family).Settings.parse(settings, f"models.{name}"))

    def fit(self, training: TrainingSet, seed: int) -> Trained:
        trained: Trained = _family(self.family).fit(training, self.settings, seed)
        return trained

    def describe(self) -> dict[str, Any]:
        return {"family": self.family, **self.settings.model_dump(mode="json")}


def published_settings(family: str) -> dict[str, Any]:
    """The sizes in the family's paper, where they differ from the defaults."""
    settings: Options | None = getattr(_family(family), "PUBLISHED", None)
    return settings.model_dump() if settings else {}


def _family(name: str) -> ModuleType:
    modules = [module.name for module in iter_modules(models.__path__)]
    if name not in modules or not hasattr(import_module(f"{models.__name__}.{name}"), "Settings"):
        imported = {module: import_module(f"{models.__name__}.{module}") for module in modules}
        families = [key for key, module in imported.items() if hasattr(module, "Settings")]
        raise unknown_name("model family", name, families)
    return import_module(f"{models.__name__}.{name}")
