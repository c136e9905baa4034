"""`trajecta check`: validate and summarise a study's files."""

from dataclasses import asdict
from pathlib import Path
from textwrap import fill
from typing import Any

import click

from trajecta.cli.destinations import OUTPUT_FILE
from trajecta.cli.inputs import EXISTING, column_options, describe_columns, reading_options
from trajecta.cli.output import json_option, show, table
from trajecta.errors import first_few


@click.command()
@click.argument("file", type=EXISTING)
@reading_options
@column_options
@click.option(
    "--horizon",
    type=click.FloatRange(0, min_open=True),
    default=3.0,
    metavar="YEARS",
    help="The horizon within which events are counted. Default: 3.",
)
@click.option("--out", type=OUTPUT_FILE, help="Write the canonical table to this CSV file.")
@json_option
def check(
    file: Path,
    reading: dict[str, Any],
    horizon: float,
    out: Path | None,
    as_json: bool,
) -> None:
    """Validate FILE, a table or a folder of tables, and summarise it."""
    from trajecta.cohort.writing import write_csv
    from trajecta.reading import ReadingError, describe_source
    from trajecta.reading.summary import summarise

    try:
        found = describe_source(file, **reading)
    except ReadingError as error:
        if as_json:
            show({"problems": [asdict(problem) for problem in error.problems]}, "", as_json)
        raise
    summary = summarise(found, horizon)
    if out:
        write_csv(found.cohort.visits, out)
    show(summary | {"problems": []}, _text(summary) + f"\n\nWrote {out}." * bool(out), as_json)


def _text(summary: dict[str, Any]) -> str:
    simulated = " The data is simulated." * summary["simulated"]
    snps = f", {summary['snps']:,} SNPs" * bool(summary["snps"])
    roles = ", ".join(f"{role} from {header}" for role, header in summary["columns"].items())
    tables = f"Tables: {first_few(summary['tables'], 30)}.\n" * (len(summary["tables"]) > 1)
    parts = [
        f"No problems. Format {summary['format']}: {summary['people']:,} people, "
        f"{summary['visits']:,} visits{snps}.{simulated}\n{tables}"
        + fill(f"Columns: {roles}.", 100),
        _flow("Flow", summary["flow"]),
    ]
    for name, task in summary["tasks"].items():
        flow = _flow(f"{name}, {task['horizon_years']:g} years", task["flow"])
        parts.append(flow + (f"\n{task['cannot_train']}" if task["cannot_train"] else ""))
    rows = (
        (name, f"{each['missing']:.1%}", f"{each['people']:,}", each["min"], each["max"])
        for name, each in summary["measures"].items()
    )
    if summary["measures"]:
        parts.append(table(("Measure", "Missing", "People", "Min", "Max"), rows))
    elif not summary["covariates"]:
        parts.append("No column is a measure, so there is nothing to train on yet.")
    return "\n\n".join([*parts, *describe_columns(summary)])


def _flow(title: str, steps: list[dict[str, Any]]) -> str:
    counts = ("people", "visits", "values")
    rows = (
        [step["what"], *(f"{step[key]:,}" if step[key] else None for key in counts)]
        for step in steps
    )
    return table((title, "People", "Visits", "Values"), rows)
