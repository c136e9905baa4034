"""`trajecta.read`, and the forms in which every function takes visits."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import field_validator

from trajecta.api.display import Summarised
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError, first_few
from trajecta.inference.forecast import ForecastModel
from trajecta.inference.risk import RiskModel
from trajecta.reading import Description, describe_source, read_for_model
from trajecta.reading.source import Source

MAX_LISTED = 30
# The options that say how a file is laid out. A model brings its own columns and stages.
_OF_THE_FILE = {"format", "scans", "genotypes", "date_order", "join_window_days"}


class _Reading(Source):
    """A source's options, as Python code gives them."""

    visits: str = ""
    format: str | dict[str, Any] | None = None  # type: ignore[assignment]

    @field_validator("measures", "covariates", "scans", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        several = [given] if isinstance(given, str | os.PathLike) else given
        return None if several is None else [str(each) for each in several]

    @field_validator("format", "genotypes", mode="before")
    @classmethod
    def _path_as_text(cls, given: Any) -> Any:
        return os.fspath(given) if isinstance(given, os.PathLike) else given


@dataclass(frozen=True, repr=False, eq=False)
class Visits(Summarised):
    """A study as it is read for training. A model reads the source again for its own columns."""

    source: Path | pd.DataFrame
    options: dict[str, Any]
    description: Description

    @property
    def table(self) -> pd.DataFrame:
        """The canonical table: one row a visit, by person and then by age."""
        return self.description.cohort.visits.copy()

    @property
    def measures(self) -> list[str]:
        return list(self.description.cohort.measures)

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each column that was not read, by its header."""
        return dict(self.description.left)

    def _summary(self) -> tuple[str, dict[str, str]]:
        found, cohort = self.description, self.description.cohort
        left = [f"{header} ({why})" for header, why in found.left.items()]
        title = f"{len(cohort.offsets) - 1:,} people, {len(cohort.visits):,} visits"
        return title + " (simulated)" * cohort.simulated, {
            "Format": found.format,
            "Stages": ", ".join(cohort.stages),
            "Measures": first_few(cohort.measures, MAX_LISTED),
            "Covariates": first_few(cohort.covariates, MAX_LISTED),
            "Left out": first_few(left, MAX_LISTED),
            "Could be covariates": first_few(found.candidates, MAX_LISTED),
        }


AnyVisits = str | os.PathLike[str] | pd.DataFrame | Visits | Cohort


def read(visits: AnyVisits, **options: Any) -> Visits:
    """Read a file, a folder or a DataFrame as `trajecta check` does, in any row order.

    `options` are those of a source in the parameters, such as `format`, `measures`, `covariates`,
    `stages` and `date_order`. `format` may also be a dict with the keys of a mapping file. Problems
    in the data raise one `UserError` that lists them.
    """
    if isinstance(visits, Visits) and not options:
        return visits
    source, options = _source(visits, options)
    return Visits(source, options, describe_source(source, **options))


def read_as_trained(
    model: RiskModel | ForecastModel, visits: AnyVisits, options: dict[str, Any]
) -> Description:
    """The visits with the measures, covariates and stages of a risk model or a forecaster."""
    if settled := sorted(options.keys() & _Reading.model_fields.keys() - _OF_THE_FILE):
        raise UserError(f"Leave out {', '.join(settled)}: a model reads what it was trained on.")
    if isinstance(visits, Cohort) and not options:
        return Description(visits, visits.study)
    source, options = _source(visits, options)
    return read_for_model(source, model, **{key: options[key] for key in _OF_THE_FILE & {*options}})


def _source(
    visits: AnyVisits, options: dict[str, Any]
) -> tuple[Path | pd.DataFrame, dict[str, Any]]:
    """What to give the reader, and its options, checked."""
    parsed = _Reading.parse(options, "options")
    options = parsed.model_dump(exclude_unset=True, exclude={"visits", "distinct_people"})
    match visits:
        case Visits():
            return visits.source, visits.options | options
        case Cohort():
            own = {"stages": visits.stages, "event": visits.event_stage}
            return visits.visits, own | {"covariates": visits.covariates} | options
        case pd.DataFrame():
            return visits.copy(deep=False), options  # the caller's later edits do not reach it
        case str() | os.PathLike():
            return Path(visits).expanduser(), options
    raise UserError(
        "Give the visits as a path, a pandas DataFrame or what trajecta.read returned, not as "
        f"{type(visits).__name__}."
    )
