"""`trajecta predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trajecta.cli.inputs import model_and_cohort
from trajecta.cli.output import json_option
from trajecta.cli.tables import deliver, out_option, years_option

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.inference.risk import RiskModel


@click.command()
@model_and_cohort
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
    cohort: "Cohort",
    years: tuple[float, ...],
    every_visit: bool,
    out: Path | None,
    explain: int | None,
    as_json: bool,
) -> None:
    """Each person's risk at their latest visit."""
    from trajecta.inference.batches import BATCH
    from trajecta.inference.prediction_log import PredictionLog
    from trajecta.inference.scoring import explain_cohort, score_cohort, scored_histories

    results = score_cohort(model, cohort, years, every_visit)
    log, parts = PredictionLog.from_environment(), scored_histories(cohort, every_visit, 4 * BATCH)
    results["prediction_id"] = [name for part in parts for name in log.record(model.bundle, part)]
    if explain:
        results = results.join(explain_cohort(model, cohort, explain, every_visit))
    deliver(results, "predictions", model.bundle, out, as_json)
