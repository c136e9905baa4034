"""One study's visits to a cohort, from a path, a file's bytes or a DataFrame."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trajecta.cohort.table import Cohort
from trajecta.reading.containers import Visits
from trajecta.reading.parts import Parts, read_in_parts
from trajecta.reading.request import Request
from trajecta.reading.study import Description, Study

if TYPE_CHECKING:
    from trajecta.inference.forecast import ForecastModel
    from trajecta.inference.risk import RiskModel


def describe_source(visits: Visits, format: str | None = None, **options: Any) -> Description:
    """Read a study to train on, with the reason for each column that is left out.

    `options` are the fields of `Request`. Unless `measures` lists them, the measures are the
    format's own and the columns that vary within people.
    """
    return Study(visits, Request(format, for_training=True, **options)).read()


def read_file(visits: Visits, format: str | None = None, **options: Any) -> Cohort:
    """Read whichever of `measures` the visits have, whether or not they vary.

    `options` are the fields of `Request`. A measure that is held as left and right is summed.
    """
    return Study(visits, Request(format, **options)).read().cohort


def read_for_model(
    visits: Visits, model: "RiskModel | ForecastModel", **options: Any
) -> Description:
    """Read people to score: the model's measures and covariates, with its stages.

    The result's `left` names the columns that were ignored.
    """
    return Study(visits, _request_for(model, options)).read()


def read_parts_for_model(
    path: Path, model: "RiskModel | ForecastModel", **options: Any
) -> AbstractContextManager[Parts]:
    """`read_for_model` in bounded memory. Entering it checks the whole file."""
    return read_in_parts(path, _request_for(model, options))


def _request_for(model: "RiskModel | ForecastModel", options: dict[str, Any]) -> Request:
    return Request(
        measures=model.measures,
        covariates=tuple(model.covariates),
        covariate_kinds=model.covariates,
        stages=model.stages,
        event=model.event_stage,
        trained_ranges=dict(zip(model.ranges.names, model.ranges.usual.T.tolist(), strict=True)),
        **options,
    )
