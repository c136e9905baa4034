"""`trajecta simulate`."""

from pathlib import Path

import click

from trajecta.cli.destinations import OUTPUT_FILE
from trajecta.cli.output import json_option, show


@click.command()
@click.option("--people", type=int, default=100, show_default=True)
@click.option("--seed", type=int, default=7, show_default=True, help="Each gives other people.")
@click.option("--out", type=OUTPUT_FILE, metavar="CSV", required=True)
@click.option(
    "--truth", type=OUTPUT_FILE, metavar="CSV", help="Also write the true onsets and deaths."
)
@json_option
def simulate(people: int, seed: int, out: Path, truth: Path | None, as_json: bool) -> None:
    """Write made-up visits, for trying the other commands."""
    from trajecta.cohort.simulator import SimulatorSettings, simulate_with_truth
    from trajecta.cohort.writing import write_csv

    settings = SimulatorSettings.parse({"people": people, "seed": seed, "snps": 0}, "options")
    cohort, onsets = simulate_with_truth(settings)
    visits = cohort.visits
    write_csv(visits, out)
    if truth:
        write_csv(onsets, truth)
    summary = {"simulated": True, "people": people, "visits": len(visits)}
    show(summary, f"Wrote {out}: {people:,} simulated people, {len(visits):,} visits.", as_json)
