"""`trajecta recalibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trajecta.cli.destinations import OUTPUT_FOLDER
from trajecta.cli.inputs import model_and_file, name_ignored
from trajecta.cli.models import paired_table
from trajecta.cli.output import json_option, show
from trajecta.errors import first_few

if TYPE_CHECKING:
    from trajecta.inference.risk import RiskModel


@click.command()
@model_and_file
@click.option(
    "--out", type=OUTPUT_FOLDER, metavar="DIR",
    help="Write the bundle here, and register nothing. It needs no workspace.",
)  # fmt: skip
@json_option
def recalibrate(
    model: "RiskModel", file: Path, reading: dict[str, Any], out: Path | None, as_json: bool
) -> None:
    """Fit a model's risks to the people of one site, and register it as the challenger."""
    from trajecta.monitoring.recalibrating import recalibrate_model
    from trajecta.reading import read_for_model
    from trajecta.training.held_out import require_curves

    require_curves(model.bundle, "recalibrate")
    found = read_for_model(file, model, **reading)
    name_ignored(found.left)
    result = recalibrate_model(model.bundle, found.cohort, file, reading, out)
    measured = found.cohort.visits.count()
    result["missing_measures"] = [name for name in model.measures if not measured.get(name)]
    show(result, _summary(result), as_json)


def _summary(result: dict[str, Any]) -> str:
    reasons = {"withdrawn": "have withdrawn consent", "training": "were training people"}
    lines = [
        f"{result['parent']['ref']}, recalibrated on {result['people']:,} people at risk."
        + " The model or the people are simulated." * result["simulated"],
        *(f"Left out: {n:,} who {reasons[why]}." for why, n in result["left_out"].items() if n),
    ]
    if lacking := result["missing_measures"]:
        lines.append(f"The file has no {first_few(lacking)}, so it was fitted to people without.")
    if not result["overlap_checked"]:
        lines.append("Overlap with the training people was not checked: their data is not here.")
    if result["chance_of_difference"] < 0.5:
        lines.append("These people show no clear difference, so the risks have changed little.")
    lines += ["", paired_table(result["figures"], "recalibrated", "original")]
    lines += ["The recalibrated figures are cross-validated.", "", result["summary"]]
    if folder := result.get("site_data"):
        lines.append(f"The site's data is in {folder}. Commit {folder}.dvc.")
    return "\n".join(lines)
