"""`trajecta run`."""

from typing import Any

import click

from trajecta.cli.output import json_option, show, table
from trajecta.locations import find_workspace


@click.command()
@json_option
def run(as_json: bool) -> None:
    """Train, evaluate and register whatever is out of date."""
    from trajecta.parallel import collect_garbage_less_often

    collect_garbage_less_often()  # before the imports, which it speeds up
    from trajecta.workspace.run import reproduce

    result = reproduce(find_workspace())
    show(result, _describe(result), as_json)


def _describe(result: dict[str, Any]) -> str:
    boards = [_leaderboard(task, board) for task, board in result["metrics"].items()]
    parts = boards if result["stages"] else ["Everything is up to date."]
    parts.append("\n".join(entry["summary"] for entry in result["registrations"].values()))
    return "\n\n".join([*parts, f"Report: {result['report']}"])


def _leaderboard(task: str, board: dict[str, Any]) -> str:
    if not board["champion"]:
        return f"{task} was not trained. {board['reason']}"
    rows = [
        [
            name,
            *(scores[part][figure] for part in ("cv", "test") for figure in ("brier", "auc")),
            "best" if name == board["champion"] else "holds training rows" * scores["holds_rows"],
        ]
        for name, scores in board["models"].items()
    ]
    title = task + " (simulated data)" * board["simulated"]
    header = ["model", "cv Brier", "cv AUC", "test Brier", "test AUC", ""]
    failures = [f"{name} failed: {reason}" for name, reason in board["failed"].items()]
    return "\n".join([title, table(header, rows), *failures])
