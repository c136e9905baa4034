"""`trajecta upgrade`."""

from typing import Any

import click

from trajecta.cli.output import json_option, show
from trajecta.locations import find_workspace


@click.command()
@json_option
def upgrade(as_json: bool) -> None:
    """Bring a workspace from an earlier release to this one's format."""
    from trajecta.registry.embedded import STATE, Embedded
    from trajecta.workspace.upgrade import upgrade_workspace

    result = upgrade_workspace(workspace := find_workspace())
    if (registry := Embedded(workspace.resolve() / STATE)).database.exists():
        registry.relocate()
    show(result, _describe(result), as_json)


def _describe(result: dict[str, Any]) -> str:
    if not result["changed"]:
        return f"The workspace is already of format {result['to']}."
    return (
        f"The workspace is now of format {result['to']}. Changed: {', '.join(result['changed'])}.\n"
        f"Those files as they were are in {result['originals']}.\n"
        "Next: commit the changes, then `trajecta run`. The champions stay live."
    )
