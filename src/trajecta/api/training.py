"""`trajecta.fit` and `trajecta.cross_validate`: the pipeline's training, without a workspace."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from hashlib import sha256
from typing import Any, TypeAlias

import pandas as pd
from joblib import parallel_config
from pydantic.alias_generators import to_snake
from sklearn.base import BaseEstimator

from trajecta.api.model import Model
from trajecta.api.visits import AnyVisits, read
from trajecta.cohort.derived import with_derived
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import task_name
from trajecta.errors import UserError, unknown_name
from trajecta.models.estimators import describe_estimator
from trajecta.reading.assembly import CohortSettings
from trajecta.reading.containers import path_of
from trajecta.reading.pooling import require_inputs
from trajecta.reading.source import Source
from trajecta.training.blending import BLEND
from trajecta.training.cross_validation import train_candidates
from trajecta.training.failures import Failure
from trajecta.training.forecasting import fit_forecaster
from trajecta.training.leaderboard import BASELINE, SelectionSettings, rank
from trajecta.training.recipes import Recipe
from trajecta.training.study import Study, define_studies, prepare_studies

MAX_IN_PROCESS = 50_000  # visits; fewer are trained on before workers would have paid off

# A family's name, an entry as under `models:` in the parameters, or a scikit-learn classifier.
AnyModel: TypeAlias = str | Mapping[str, Any] | BaseEstimator


def fit(
    visits: AnyVisits,
    *,
    from_stage: str | float | None = None,
    to_stage: str | float | None = None,
    horizon_years: float = 3,
    family: AnyModel = "ensemble",
    derived: Mapping[str, str] | None = None,
    name: str | None = None,
    folds: int = 3,
    seed: int = 0,
    allow_training_rows: bool = False,
    **reading: Any,
) -> Model:
    """Train a model of the risk of going from `from_stage` to `to_stage`, with its forecasts.

    The stages default to the study's first and its event. `family` is a family's name, a
    scikit-learn classifier, or an entry as under `models:`, such as `{"family": "ensemble",
    "trees": 50}`. `derived` adds measures by formula, as in `{"log_bili": "log(bili)"}`.

    Nobody is set aside: `folds` of people calibrate the risk curves and give `metrics["cv"]`.
    `name` is the task's, under which a registry keeps the model. `reading` holds the options of
    `trajecta.read`.

        model = trajecta.fit("visits.csv", from_stage="MCI", to_stage="Dementia")
    """
    _check_keywords(fit, reading)
    recipe = _recipe(family)
    task = from_stage, to_stage, horizon_years
    with _study(_cohort(visits, derived, reading), name, *task, folds=folds, seed=seed) as study:
        candidate = train_candidates([study], recipe)[study.name]
        if isinstance(candidate, Failure):
            raise UserError(f"{recipe.name} could not be trained. {candidate.reason}")
        if candidate.bundle.manifest.holds_rows and not allow_training_rows:
            raise UserError(
                f"A fitted {recipe.name} holds training rows, which anyone with the model could "
                "read. Choose another family, or pass allow_training_rows=True."
            )
        selection = SelectionSettings(allow_training_rows=allow_training_rows)
        forecaster = fit_forecaster(study.cohort, study.split)
        board = rank(study, {recipe.name: candidate}, selection, forecaster)
    bundle = board.entries[recipe.name].bundle
    assert bundle
    return Model(bundle)


def cross_validate(
    visits: AnyVisits,
    *,
    from_stage: str | float | None = None,
    to_stage: str | float | None = None,
    horizon_years: float = 3,
    models: Sequence[AnyModel] | Mapping[str, AnyModel] = (BASELINE, "ensemble", "hazards"),
    derived: Mapping[str, str] | None = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    **reading: Any,
) -> pd.DataFrame:
    """The leaderboard: one row a model, by rising Brier score in the same folds of people.

    `models` lists what `fit` takes as its `family`, or maps names of your own to those. A model
    that could not be trained comes last, with the reason in `failed`. The rest is as in `fit`.
    """
    _check_keywords(cross_validate, reading)
    if isinstance(models, Mapping):
        recipes = [_recipe(model, name) for name, model in models.items()]
    else:
        is_one = isinstance(models, str | BaseEstimator)
        recipes = [_recipe(model) for model in ([models] if is_one else models)]
    if not recipes or len({BLEND, *(recipe.name for recipe in recipes)}) <= len(recipes):
        raise UserError(
            f"Give at least one model, each with a name of its own other than {BLEND}, as in "
            'models={"small": {"family": "ensemble", "trees": 20}, "large": "ensemble"}.'
        )
    task, split = (from_stage, to_stage, horizon_years), {"folds": folds, "repeats": repeats}
    with _study(_cohort(visits, derived, reading), None, *task, **split, seed=seed) as study:
        candidates = {own.name: train_candidates([study], own)[study.name] for own in recipes}
        board = rank(study, candidates, SelectionSettings(allow_training_rows=True))
    rows = {
        name: entry.scores["cv"] | {"holds_rows": entry.bundle.manifest.holds_rows, "failed": ""}
        for name, entry in board.entries.items()
        if entry.bundle
    }
    rows |= {name: {"holds_rows": False, "failed": why} for name, why in board.failed.items()}
    return pd.DataFrame(rows.values(), pd.Index(rows, name="model"))


def _check_keywords(function: Callable[..., Any], reading: dict[str, Any]) -> None:
    """A misspelt keyword of the function's own arrives among the options for reading."""
    known = {*function.__kwdefaults__, *Source.model_fields} - {"visits"}  # type: ignore[misc]
    for keyword in sorted(reading.keys() - known):
        raise unknown_name("keyword", keyword, known)


def _recipe(model: AnyModel, name: str | None = None) -> Recipe:
    if isinstance(model, type):
        raise UserError(f"Give an estimator and not its class, as in {model.__name__}().")
    if isinstance(model, str):
        entry = {"family": model}
    elif isinstance(model, Mapping):
        entry = {"family": "ensemble", **model}
    else:
        entry = {"family": "classifier", **describe_estimator(model)}
    # HistGradientBoostingClassifier is named hist_gradient_boosting_classifier.
    last = str(entry.get("class", entry["family"])).rpartition(".")[2]
    return Recipe.parse(name or to_snake(last), entry)


def _cohort(
    visits: AnyVisits, derived: Mapping[str, str] | None, reading: dict[str, Any]
) -> Cohort:
    """With a digest of its table, which is all that the lineage can say about the data."""
    if isinstance(visits, Cohort) and not reading:
        cohort = visits
    else:
        found = read(visits, **reading)
        require_inputs(path_of(found.source), found.description)
        cohort = found.description.cohort
    rows = pd.util.hash_pandas_object(cohort.visits, index=False).to_numpy()
    cohort = replace(cohort, provenance={"digest": sha256(rows.tobytes()).hexdigest()})
    return with_derived(cohort, CohortSettings.parse({"derived": derived or {}}, "options").derived)


@contextmanager
def _study(
    cohort: Cohort,
    name: str | None,
    from_stage: str | float | None,
    to_stage: str | float | None,
    horizon_years: float,
    **split: int,
) -> Iterator[Study]:
    """The task with its folds fitted and nobody set aside. Small jobs stay in this process."""
    start = cohort.stages[0] if from_stage is None else _label(from_stage)
    target = cohort.stages[cohort.event_index] if to_stage is None else _label(to_stage)
    task = {"from_stage": start, "to_stage": target, "horizon_years": horizon_years}
    tasks = {name or task_name(start, target): task}
    (study,) = define_studies(cohort, tasks, split | {"test_fraction": 0})
    is_small = len(cohort.visits) <= MAX_IN_PROCESS
    with parallel_config(backend="sequential") if is_small else nullcontext():
        folds = prepare_studies([study])[study.name]
        assert not isinstance(folds, Failure)  # the only task's failure is raised
        yield replace(study, prepared=folds)


def _label(stage: str | float) -> str:
    return stage if isinstance(stage, str) else f"{stage:g}"
