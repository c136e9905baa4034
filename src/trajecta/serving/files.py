"""A file sent to the service, through the reader that the commands use."""

from typing import Any

import numpy as np

from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.forecast import ForecastModel
from trajecta.inference.risk import RiskModel
from trajecta.reading import Description, read_for_model
from trajecta.reading.mapping import built_in_format
from trajecta.serving.people import MAX_VISITS
from trajecta.serving.risk_messages import FileToScore

MAX_UNPACKED_BYTES = 100 * 10**6
MAX_FILE_PEOPLE = 100_000
ADVICE = "Score this file with `trajecta predict`."


def read_upload(upload: FileToScore, model: RiskModel | ForecastModel) -> Description:
    """As `trajecta predict` reads a file, except that `format` is never taken as a path."""
    found = read_for_model(
        upload.content,
        model,
        format=upload.format and built_in_format(upload.format.lower()).name,
        date_order=upload.date_order,
        max_unpacked=MAX_UNPACKED_BYTES,
    )
    visits = np.diff(found.cohort.offsets)
    if len(visits) > MAX_FILE_PEOPLE:
        raise UserError(f"The service takes at most {MAX_FILE_PEOPLE:,} people a file. {ADVICE}")
    if visits.max() > MAX_VISITS:
        raise UserError(f"The service takes at most {MAX_VISITS} visits a person. {ADVICE}")
    return found


def visits_as_read(cohort: Cohort) -> dict[str, list[Any]]:
    """The canonical table by column, with None for a missing value."""
    return {
        str(name): column.astype(object).where(column.notna(), None).tolist()
        for name, column in cohort.visits.items()
    }
