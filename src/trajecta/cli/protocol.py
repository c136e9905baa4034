"""`trajecta protocol`."""

from pathlib import Path
from typing import Any

import click

from trajecta.cli.inputs import EXISTING, reading_options
from trajecta.cli.output import json_option, show, table

FIGURES = ("cv_accuracy", "accuracy", "f1", "auc")


@click.command()
@click.argument("paper")
@click.argument("file", type=EXISTING, required=False)
@reading_options
@click.option(
    "--reduced", is_flag=True, help="Fewer folds and smaller networks. Implied with no FILE."
)
@json_option
def protocol(
    paper: str,
    file: Path | None,
    reading: dict[str, Any],
    reduced: bool,
    as_json: bool,
) -> None:
    """Run the experiment of PAPER (A, B, C or F) on FILE, or on the simulated cohort."""
    from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
    from trajecta.papers.definition import Protocol
    from trajecta.papers.runner import run_protocol
    from trajecta.reading import read_file

    chosen = Protocol.of_paper(paper.upper())
    cohort = read_file(file, **reading) if file else simulate_cohort(SimulatorSettings())
    result = run_protocol(chosen, cohort, reduced=reduced or not file)
    show(result, _describe(result), as_json)


def _describe(result: dict[str, Any]) -> str:
    figures = [name for name in FIGURES if name in result["rows"][0]["measured"]]

    def beside_published(row: dict[str, Any], figure: str) -> str:
        measured, published = row["measured"][figure], row["published"].get(figure)
        return ("-" if measured is None else f"{measured:.3f}") + f" [{published}]" * bool(
            published
        )

    rows = [
        [row["task"], row["model"], row["people"], f"{row['training_fraction']:.0%}"]
        + [beside_published(row, figure) for figure in figures]
        for row in result["rows"]
    ]
    return "\n".join(
        [
            result["title"],
            result["statement"],
            "",
            table(["task", "model", "people", "training", *figures], rows),
            "",
            "In brackets: the paper's figure, on ADNI. Departures from the paper:",
            *(f"- {departure}" for departure in result["departures"]),
        ]
    )
