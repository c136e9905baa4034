"""`trajecta add`."""

from pathlib import Path
from typing import Any

import click

from trajecta.cli.inputs import EXISTING, reading_options
from trajecta.cli.output import json_option, show
from trajecta.errors import first_few


@click.command()
@click.argument("file", type=EXISTING)
@click.option("--study", metavar="NAME", help="Which study it belongs to, if there are several.")
@reading_options
@json_option
def add(file: Path, study: str | None, reading: dict[str, Any], as_json: bool) -> None:
    """Merge FILE, a later export of the study, into the workspace.

    It may hold everything so far, or only what is new.
    """
    from trajecta.locations import find_workspace
    from trajecta.workspace.later_export import add_export

    summary = add_export(find_workspace(), file, reading, study)
    show(summary, _describe(summary), as_json)


def _describe(summary: dict[str, Any]) -> str:
    if not summary["added"]:
        return f"Nothing in this export is new to {summary['study']}, so it was not added."
    before, kind = summary["before"], "A cumulative" if summary["cumulative"] else "An incremental"
    lines = [
        f"{kind} export of {summary['study']}, copied to {summary['added']}.",
        f"People: {before['people']:,} before, {summary['people']:,} now.",
        f"Visits: {before['visits']:,} before, {summary['new_visits']:,} new, "
        f"{summary['removed_visits']:,} removed, {summary['visits']:,} now.",
    ]
    changed = [f"{name} ({count:,})" for name, count in summary["changed_values"].items()]
    lists = {
        "New people": summary["new_people"],
        "People with new visits": summary["with_new_visits"],
        "People with changed values": summary["with_changed_values"],
        "People with removed visits": summary["with_removed_visits"],
        "People not in this export, who stay in the study": summary["absent_people"],
        "Columns with changed values": changed,
        "New columns": summary["new_columns"],
        "Columns not in this export, which are empty at its new visits": summary["absent_columns"],
    }
    lines += [
        f"{what} ({len(each):,}): {first_few(each, 10)}" for what, each in lists.items() if each
    ]
    if summary["absent_people"]:
        lines.append("If any of those absent withdrew consent, use `trajecta audit withdraw`.")
    return "\n".join([*lines, "Next: trajecta run"])
