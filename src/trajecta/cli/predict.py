"""`trajecta predict`."""

from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trajecta.cli.inputs import model_and_file, name_ignored
from trajecta.cli.output import json_option
from trajecta.cli.tables import deliver, out_option, years_option

if TYPE_CHECKING:
    import pandas as pd

    from trajecta.cohort.table import Cohort
    from trajecta.inference.risk import RiskModel


@click.command()
@model_and_file
@years_option
@click.option("--every-visit", is_flag=True, help="One row a visit, each from the visits up to it.")
@out_option
@click.option(
    "--explain",
    type=click.IntRange(min=1),
    metavar="N",
    help="Add the N measures that moved each risk most.",
)
@json_option
def predict(
    model: "RiskModel",
    file: Path,
    reading: dict[str, Any],
    years: tuple[float, ...],
    every_visit: bool,
    out: Path | None,
    explain: int | None,
    as_json: bool,
) -> None:
    """Each person's risk at their latest visit."""
    from trajecta.inference.prediction_log import PredictionLog
    from trajecta.inference.scoring import explain_cohort, log_cohort, score_parts
    from trajecta.reading.loading import read_parts_for_model

    def completed(cohort: "Cohort", results: "pd.DataFrame") -> "pd.DataFrame":
        results["prediction_id"] = log_cohort(log, model, cohort, every_visit)
        if explain:
            return results.join(explain_cohort(model, cohort, explain, every_visit))
        return results

    with read_parts_for_model(file, model, **reading) as parts:
        name_ignored(parts.left)
        log = PredictionLog.from_environment()
        results = starmap(completed, score_parts(model, parts, years, every_visit))
        deliver(results, "predictions", model.bundle, out, as_json)
