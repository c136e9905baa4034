"""A trained risk model as a Python object, and `trajecta.load_model`."""

import logging
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from trajecta.api.display import Summarised, displayable
from trajecta.api.visits import MAX_LISTED, AnyVisits, read_as_trained
from trajecta.bundle.store import Bundle
from trajecta.cohort.measures import canonical_name
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError, first_few, unknown_name
from trajecta.inference.explanation import strongest_effects
from trajecta.inference.forecast import LEVEL, ForecastModel, reading_for_both
from trajecta.inference.forecast_tables import forecast_table
from trajecta.inference.prediction_log import PredictionLog
from trajecta.inference.risk import RiskModel
from trajecta.inference.scoring import EXPLAINED_AT_ONCE, log_cohort, score_cohort, scored_histories
from trajecta.workspace.protection import refuse_protected

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Years = float | Iterable[float]

logger = logging.getLogger(__name__)


class Model(Summarised):
    """A bundle, ready to predict. It comes from `trajecta.fit` or `trajecta.load_model`.

    Each method takes visits as a path, a DataFrame or what `trajecta.read` returned, and takes
    the options that describe a file: `format`, `scans`, `genotypes` and `date_order`.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self._risks = bundle, RiskModel(bundle)

    def __reduce__(self) -> tuple[type["Model"], tuple[Bundle]]:
        return Model, (self.bundle,)  # onnxruntime's sessions cannot go to another process

    @property
    def name(self) -> str:
        return self.bundle.manifest.name

    @property
    def measures(self) -> list[str]:
        """The measures that a risk is computed from."""
        return list(self._risks.measures)

    @property
    def metrics(self) -> dict[str, Any]:
        """Scores at the horizon: `cv` by cross-validation, and `test` on any people set aside."""
        return self.bundle.manifest.metrics

    def predict(
        self, visits: AnyVisits, years: Years = (), *, every_visit: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """Each person's risk at their latest visit, or with `every_visit` one row a visit.

        The columns are those of `trajecta predict`: `risk` at the horizon with `risk_low` and
        `risk_high`, `risk_3y` and the like for each of `years`, `flags`, and the `prediction_id`
        of the row's line in the prediction log. Where there is no result, `flags` says why.
        """
        cohort = _read(self._risks, visits, reading)
        results = score_cohort(self._risks, cohort, _numbers(years), every_visit)
        log = PredictionLog.from_environment()
        results["prediction_id"] = log_cohort(log, self._risks, cohort, every_visit)
        return results

    def forecast(
        self,
        visits: AnyVisits,
        years: Years,
        *,
        measures: str | Iterable[str] = (),
        level: float = LEVEL,
        **reading: Any,
    ) -> pd.DataFrame:
        """Each measure's median `value` some `years` after each person's latest visit.

        The columns are those of `trajecta forecast`. `low` and `high` bound an interval that holds
        the share `level` of outcomes. By default every measure is forecast.
        """
        histories = _read(self._forecasts, visits, reading).histories
        return forecast_table(self._forecasts, histories, _numbers(years), _names(measures), level)

    def explain(self, visits: AnyVisits, top: int = 6, **reading: Any) -> pd.DataFrame:
        """Rows of `subject`, `measure` and `change`: each person's `top` inputs, strongest first.

        `change` is the risk at the latest visit, less the risk had that input been typical.
        """
        if top < 1:
            raise UserError(f"top must be at least 1, not {top}.")
        batches = scored_histories(_read(self._risks, visits, reading), False, EXPLAINED_AT_ONCE)
        rows = [
            (subject, effect.measure, effect.change)
            for batch in batches
            for subject, effects in zip(
                batch.subjects, strongest_effects(self._risks, batch, top), strict=True
            )
            for effect in effects
        ]
        return pd.DataFrame(rows, columns=["subject", "measure", "change"])

    def plot(
        self,
        visits: AnyVisits,
        subject: object = None,
        *,
        measures: str | Iterable[str] = (),
        **reading: Any,
    ) -> "Figure":
        """One person's risk curve, and their measures so far with the fans of their forecasts.

        `subject` is needed if the visits are of several people. By default the `measures` are
        those that moved the risk most.
        """
        from trajecta.report.person import person_figure

        both = reading_for_both(self._risks)
        histories = _read(both, visits, reading).histories
        rows = histories.latest
        rows = rows if subject is None else rows[histories.subjects == str(subject)]
        if len(rows) != 1:
            raise UserError(
                f"Give as `subject` the id of one of the {len(histories.subjects):,} people."
            )
        names = [canonical_name(name) for name in _names(measures)]
        for name in set(names).difference(both.measures):
            raise unknown_name("measure", name, both.measures)
        return displayable(person_figure(self._risks, histories.up_to(rows), names))

    def save(self, folder: str | os.PathLike[str], force: bool = False) -> Path:
        """Write the bundle to `folder`, which every command then takes as its `--model`.

        A folder that holds anything but an earlier fit of this task is refused, unless `force`.
        A place among a workspace's data or records is always refused.
        """
        refuse_protected(path := Path(folder).expanduser())
        self.bundle.write(path, force=force)
        return path

    @cached_property
    def _forecasts(self) -> ForecastModel:
        return ForecastModel(self.bundle)

    def _summary(self) -> tuple[str, dict[str, str]]:
        manifest, risks = self.bundle.manifest, self._risks
        task = manifest.contract["task"]
        question = f"{task['from_stage']} to {task['to_stage']} within"
        if risks.class_columns:
            question = "the diagnosis in"
        title = manifest.ref
        return title + " (trained on simulated data)" * manifest.simulated, {
            "Predicts": f"{question} {risks.horizon_years:g} years",
            "Curves": f"up to {risks.edges[-1]:g} years" if risks.has_curves else "",
            "Model": manifest.contract["model"],
            "Measures": first_few(risks.measures, MAX_LISTED),
            "Derived": "; ".join(f"{name} = {text}" for name, text in risks.derived.items()),
            "Covariates": first_few(list(risks.covariates), MAX_LISTED),
            "Cross-validated": _scores(manifest.metrics.get("cv", {})),
            "On the test people": _scores(manifest.metrics.get("test", {})),
        }


def load_model(
    ref: str | os.PathLike[str], public_key: str | os.PathLike[str] | None = None
) -> Model:
    """Open a bundle folder, or NAME, NAME@ALIAS or NAME/VERSION from the workspace's registry.

    Every file is checked against the manifest and, given a `public_key`, against the signature.
    """
    from trajecta.registry.refs import open_model
    from trajecta.registry.store import find_registry

    is_name = isinstance(ref, str) and not ref.startswith("~")
    if is_name and not Path(ref).exists() and not find_registry():
        raise UserError(
            f"There is no folder {ref!r}. A registered model can be named only inside a workspace, "
            "or with MLFLOW_TRACKING_URI set."
        )
    key = Path(public_key) if public_key else None
    return Model(open_model(str(ref) if is_name else Path(ref).expanduser(), key))


def _read(model: RiskModel | ForecastModel, visits: AnyVisits, reading: dict[str, Any]) -> Cohort:
    found = read_as_trained(model, visits, reading)
    absent = {*model.measures, *model.covariates}.difference(found.cohort.visits)
    if absent and found.left:  # one of the ignored columns may be a misspelling
        names = first_few(sorted(absent)), first_few(list(found.left), MAX_LISTED)
        logger.warning("The visits lack %s. Ignored columns: %s.", *names)
    return found.cohort


def _names(measures: str | Iterable[str]) -> list[str]:
    return [measures] if isinstance(measures, str) else list(measures)


def _numbers(years: Years) -> tuple[float, ...]:
    several = isinstance(years, Iterable) and not isinstance(years, str)
    try:
        return tuple(map(float, years if several else [years]))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise UserError("years: give numbers of years, as in [1, 2.5, 5].") from None


def _scores(scores: dict[str, Any]) -> str:
    labels = {"auc": "AUC", "brier": "Brier score"}
    known = (key for key in labels if scores.get(key) is not None)
    return ", ".join(f"{labels[key]} {scores[key]:.3f}" for key in known)
