"""`trajecta predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trajecta.cli.inputs import model_and_cohort
from trajecta.cli.output import json_option
from trajecta.cli.tables import deliver, out_option

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.inference.risk import RiskModel


@click.command()
@model_and_cohort
@out_option
@click.option(
    "--explain",
    type=click.IntRange(min=1),
    metavar="N",
    help="Add the N measures that moved each risk most.",
)
@json_option
def predict(
    model: "RiskModel", cohort: "Cohort", out: Path | None, explain: int | None, as_json: bool
) -> None:
    """Each person's risk at their latest visit."""
    from trajecta.inference.prediction_log import PredictionLog
    from trajecta.inference.scoring import explain_cohort, score_cohort

    results = score_cohort(model, cohort)
    log = PredictionLog.from_environment()
    results["prediction_id"] = log.record(model.bundle, cohort.histories)
    if explain:
        results = results.join(explain_cohort(model, cohort, explain))
    deliver(results, "predictions", model.bundle, out, as_json)
