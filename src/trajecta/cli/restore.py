"""`trajecta restore`."""

from pathlib import Path

import click

from trajecta.cli.backup import report
from trajecta.cli.output import json_option


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@json_option
def restore(file: Path, folder: Path, as_json: bool) -> None:
    """Make a workspace from a backup, in a new or empty folder, checking every file."""
    from trajecta.audit import backup

    report(f"Restored {folder}", backup.restore(file, folder), as_json)
