"""`trajecta plan`."""

from pathlib import Path
from typing import Any

import click

from trajecta.cli.destinations import OUTPUT_FILE
from trajecta.cli.inputs import REF
from trajecta.cli.output import json_option, show, table
from trajecta.errors import UserError

PLOT_ENDINGS = (".svg", ".png", ".pdf")


@click.command()
@click.option("--model", "ref", metavar="REF", required=True, help=REF)
@click.option("--years", type=float, help="The trial's length. Default: the model's horizon.")
@click.option(
    "--effect", default=0.3, show_default=True,
    help="The share by which treatment lowers the hazard: 0.3 is a hazard ratio of 0.7.",
)  # fmt: skip
@click.option("--power", default=0.8, show_default=True, help="The chance of finding that effect.")
@click.option("--alpha", default=0.05, show_default=True, help="The test's level, two-sided.")
@click.option("--dropout", default=0.0, show_default=True, help="The share who leave each year.")
@click.option("--visit-years", default=1.0, show_default=True, help="The time between visits.")
@click.option(
    "--out", type=OUTPUT_FILE, default="plan.svg", show_default=True,
    help="The plot, as SVG, PNG or PDF.",
)  # fmt: skip
@json_option
def plan(ref: str, out: Path, as_json: bool, **trial: Any) -> None:
    """How many people a prevention trial must enrol and screen, at each threshold of risk."""
    from trajecta.monitoring.trial import Trial, plan_trial
    from trajecta.monitoring.trial_plot import draw_plan
    from trajecta.registry.refs import open_model
    from trajecta.report.evidence import as_numbers
    from trajecta.report.wording import with_limits

    if out.suffix.lower() not in PLOT_ENDINGS:
        raise click.UsageError(f"--out must end in {', '.join(PLOT_ENDINGS)}.")
    try:
        asked = Trial.parse(trial, "options")
    except UserError as error:
        raise UserError(str(error).replace("options.", "--").replace("_", "-")) from None
    bundle = open_model(ref)
    found, manifest = plan_trial(bundle, asked), bundle.manifest
    horizon = manifest.contract["task"]["horizon_years"]
    draw_plan(found, manifest.name, horizon, manifest.simulated, out)
    styles = {"event_rate": ".1%", "enrol": ",.0f", "screen": ",.0f"}
    result = {
        "model": {"name": manifest.name, "version": manifest.version, "digest": bundle.digest},
        "simulated": manifest.simulated,
        "trial": found.trial.model_dump(),
        "people": found.people,
        "thresholds": [
            {"threshold": row.threshold, "eligible": row.eligible}
            | as_numbers({name: getattr(row, name) for name in styles})
            for row in found.rows
        ],
        "plot": str(out),
    }
    rows = (
        [
            f"{100 * row.threshold:g}%" if row.threshold else "everyone",
            f"{row.eligible:.0%}",
            *(with_limits(getattr(row, name), style) for name, style in styles.items()),
        ]
        for row in found.rows
    )
    parts = [
        f"{manifest.name}: {found.trial}.\nFrom {found.people:,} held-out people at their first "
        "visit at risk, with 95% intervals." + " They are simulated." * manifest.simulated,
        table([f"{horizon:g}-year risk from", "eligible", "convert", "enrol", "screen"], rows),
        f"Wrote {out}.",
    ]
    show(result, "\n\n".join(parts), as_json)
