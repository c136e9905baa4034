"""`trajecta backup`."""

from pathlib import Path
from typing import Any

import click

from trajecta.cli.destinations import OUTPUT_FILE
from trajecta.cli.output import json_option, show


@click.command()
@click.argument("file", type=OUTPUT_FILE)
@click.option("--no-data", is_flag=True, help="Leave out the patients' data and DVC's cache.")
@json_option
def backup(file: Path, no_data: bool, as_json: bool) -> None:
    """Write the registry, logs, keys, configuration and data to one ZIP archive.

    It is safe while the service runs. Exits 1 if the registry that it saved is damaged.
    """
    from trajecta.audit.backup import back_up
    from trajecta.registry.store import Registry

    report(f"Wrote {file}", back_up(Registry(), file, with_data=not no_data), as_json)


def report(opening: str, result: dict[str, Any], as_json: bool) -> None:
    """Print what was backed up or restored, and exit 1 if any of it is damaged."""
    lines = [
        f"{opening}: {result['files']:,} files, {result['bytes'] / 1e6:,.1f} MB, "
        f"{result['versions']} model versions.",
        *(f"Note: {note}" for note in result["notes"]),
        *(f"FAILED: {problem}" for problem in result["problems"]),
        f"Ledger head: {result['head']}",
    ]
    show(result, "\n".join(lines), as_json)
    if result["problems"]:
        raise SystemExit(1)
