"""`trajecta validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trajecta.cli.destinations import OUTPUT_FILE
from trajecta.cli.inputs import model_and_cohort
from trajecta.cli.output import json_option, show, table

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.inference.risk import RiskModel

SHIFTS_PRINTED = 8


@click.command()
@model_and_cohort
@click.option(
    "--out", type=OUTPUT_FILE, default="validation.html", show_default=True, metavar="HTML"
)
@click.option(
    "--smallest-group", type=int, default=10, show_default=True,
    help="Nothing is shown about fewer people.",
)  # fmt: skip
@json_option
def validate(
    model: "RiskModel", cohort: "Cohort", out: Path, smallest_group: int, as_json: bool
) -> None:
    """Score a frozen model on another cohort, and write its report."""
    from trajecta.audit.training_cohort import training_cohort
    from trajecta.report.documents import validation_report
    from trajecta.report.findings import ReportSettings

    settings = ReportSettings.parse({"smallest_group": smallest_group}, "options")
    trained_on = training_cohort(model.bundle.manifest)
    page, evidence = validation_report(model, cohort, trained_on, settings)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(page)
    show(evidence | {"report": str(out)}, f"{_summary(evidence)}\n\nWrote {out}.", as_json)


def _summary(evidence: dict[str, Any]) -> str:
    (figures,) = evidence["models"].values()
    shifts = list(evidence["shift"].items())[:SHIFTS_PRINTED]
    unchecked = " Overlap with the training people was not checked: their data is not here."
    parts = [
        f"{evidence['model']['name']} on {evidence['people']:,} people at risk."
        + " The model or the cohort is simulated." * evidence["simulated"]
        + unchecked * (not evidence["overlap_checked"]),
        table(
            ["figure", "estimate", "95% from", "to"],
            [[name, *limits.values()] for name, limits in figures.items()],
        ),
        table(
            ["input", "shift in SDs", "missing"],
            [[name, shift["difference"], shift["missing"]] for name, shift in shifts],
        ),
    ]
    return "\n\n".join(parts)
