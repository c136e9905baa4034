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
MIN_RISK_RATIO = 1.1  # between predicted and observed; less is not worth a recalibration

smallest_group_option = click.option(
    "--smallest-group", type=click.IntRange(min=3), default=10, show_default=True,
    help="Nothing is shown about fewer people.",
)  # fmt: skip


@click.command()
@model_and_cohort
@click.option(
    "--out", type=OUTPUT_FILE, default="validation.html", show_default=True, metavar="HTML"
)
@smallest_group_option
@json_option
def validate(
    model: "RiskModel", cohort: "Cohort", out: Path, smallest_group: int, as_json: bool
) -> None:
    """Score a frozen model on another cohort, and write its report."""
    from trajecta.atomic import atomic_write
    from trajecta.audit.training_cohort import training_cohort
    from trajecta.report.documents import validation_report
    from trajecta.report.findings import ReportSettings

    settings = ReportSettings.parse({"smallest_group": smallest_group}, "options")
    trained_on = training_cohort(model.bundle.manifest)
    page, evidence = validation_report(model, cohort, trained_on, settings)
    with atomic_write(out) as staged:
        staged.write_bytes(page)
    advice = _advice(model, evidence)
    text = "\n\n".join(filter(None, [_summary(evidence), advice, f"Wrote {out}."]))
    show(evidence | {"advice": advice, "report": str(out)}, text, as_json)


def _advice(model: "RiskModel", evidence: dict[str, Any]) -> str | None:
    """The next step, where the mean risk or the calibration slope is clearly off."""
    if "calibration_slope" not in (figures := next(iter(evidence["models"].values()))):
        return None

    def is_off(name: str, right: float) -> bool:
        estimate, low, high = figures[name].values()
        is_clear = low is not None and not low <= right <= high
        return is_clear and not right / MIN_RISK_RATIO < estimate < right * MIN_RISK_RATIO

    predicted, observed = (figures[name]["estimate"] for name in ("mean_risk", "observed_risk"))
    if is_off("observed_risk", predicted):
        fault = "too low" if predicted < observed else "too high"
    elif is_off("calibration_slope", 1):
        fault = "too extreme" if figures["calibration_slope"]["estimate"] < 1 else "too alike"
    else:
        return None
    first = "" if model.has_curves else " Train this model of format 1 again first."
    return (
        f"The risks are {fault} for these people. `trajecta recalibrate FILE --model REF` fits "
        f"the model to them.{first}"
    )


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
