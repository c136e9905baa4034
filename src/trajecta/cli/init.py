"""`trajecta init`."""

from pathlib import Path
from textwrap import shorten
from typing import Any

import click

from trajecta.cli.inputs import EXISTING, column_options, describe_columns, reading_options
from trajecta.cli.output import json_option, show


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--visits", type=EXISTING, help="Your visits. Without it, a simulated cohort.")
@reading_options
@column_options
@click.option("--horizon", type=float, default=3, show_default=True, help="Years ahead to predict.")
@click.option("--no-simulators", is_flag=True, help="Leave the two memory simulators out.")
@json_option
def init(
    folder: Path,
    visits: Path | None,
    reading: dict[str, Any],
    horizon: float,
    no_simulators: bool,
    as_json: bool,
) -> None:
    """Make a workspace, versioned with git and DVC."""
    from trajecta.workspace.first_study import plan_study
    from trajecta.workspace.scaffold import create_workspace

    if visits is None and any(reading.values()):
        raise click.UsageError("The options for reading a file go with --visits.")
    plan = plan_study(visits, reading, horizon)
    create_workspace(folder, plan.files, plan.parameters, simulators=not no_simulators)
    summary = {"workspace": str(folder), **plan.summary}
    show(summary, _describe(summary), as_json)


def _describe(summary: dict[str, Any]) -> str:
    lines = [
        f"Made {summary['workspace']}: {summary['people']:,} people, {summary['visits']:,} visits "
        f"({summary['format']}).",
        f"Measures ({len(summary['measures'])}): {shorten(', '.join(summary['measures']), 400)}",
        *describe_columns(summary),
        *(f"Task {name}: within {years:g} years" for name, years in summary["tasks"].items()),
        f"Next: cd {summary['workspace']} && trajecta run",
    ]
    return "\n".join(lines)
