"""`trajecta predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trajecta.cli.inputs import NEW_FILE, model_and_cohort
from trajecta.cli.output import json_option, show

if TYPE_CHECKING:
    from trajecta.bundle.risk import RiskModel
    from trajecta.cohort.table import Cohort


@click.command()
@model_and_cohort
@click.option("--out", type=NEW_FILE, metavar="CSV", help="Without it, the table is printed.")
@click.option(
    "--explain", type=click.IntRange(min=1), metavar="N",
    help="Add the N measures that moved each risk most.",
)  # fmt: skip
@json_option
def predict(
    model: "RiskModel", cohort: "Cohort", out: Path | None, explain: int | None, as_json: bool
) -> None:
    """Each person's risk at their latest visit."""
    from trajecta.bundle.scoring import explain_cohort, score_cohort
    from trajecta.cohort.writing import write_csv

    results = score_cohort(model, cohort)
    if explain:
        results = results.join(explain_cohort(model, cohort, explain))
    manifest = model.bundle.manifest
    summary = {
        "model": {
            "name": manifest.name,
            "version": manifest.version,
            "digest": model.bundle.digest,
        },
        "simulated": manifest.simulated,
        "people": len(results),
        "flagged": int((results["flags"] != "").sum()),
    }
    if manifest.simulated:
        print(
            "This model was trained on simulated data. It says nothing about real people.",
            file=sys.stderr,
        )
    if out is None:
        text = results.to_string(index=False)
        show(summary | {"predictions": results.to_dict("records")}, text, as_json)
        return
    write_csv(results, out)
    show(summary, f"Wrote {out}: {len(results):,} people, {summary['flagged']:,} flagged.", as_json)
