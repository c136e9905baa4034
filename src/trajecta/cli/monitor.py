"""`trajecta monitor`."""

from pathlib import Path
from typing import Any

import click

from trajecta.cli.destinations import OUTPUT_FILE
from trajecta.cli.inputs import models_option
from trajecta.cli.models import with_interval
from trajecta.cli.output import json_option, show, table
from trajecta.cli.validate import smallest_group_option

SHIFTS_PRINTED = 3


@click.command()
@models_option
@click.option(
    "--out", type=OUTPUT_FILE, default="monitoring.html", show_default=True, metavar="HTML"
)
@smallest_group_option
@json_option
def monitor(refs: tuple[str, ...], out: Path, smallest_group: int, as_json: bool) -> None:
    """Score live models on the follow-up since they were made. Exits 1 if one has slipped."""
    from trajecta.atomic import atomic_write
    from trajecta.monitoring.live import monitor_models
    from trajecta.registry.store import Registry

    result, page = monitor_models(Registry(), refs, smallest_group)
    with atomic_write(out) as staged:
        staged.write_bytes(page)
    parts = [*map(_summary, result["models"]), *result["skipped"].values()]
    parts.append(f"Wrote {out}, and MLflow run {result['run']}.")
    show(result | {"report": str(out)}, "\n\n".join(parts), as_json)
    if result["slipped"]:
        raise SystemExit(1)


def _summary(found: dict[str, Any]) -> str:
    groups = [row for own in found["groups"].values() for row in own]
    rows = (
        [
            *map(row.get, ("name", "people", "onsets")),
            row["expected"] and f"{row['expected']:.0f}",
            with_interval(row["hazard_ratio"], ".2f"),
            with_interval(row["auc"]),
            "alarm" * bool(row["alarms"]),
        ]
        for row in (found["at_training"], found["overall"], *groups)
    )
    shifts = [
        f"{name} {'missing' if own['difference'] is None else format(own['difference'], '+.2f')}"
        for name, own in list(found["shift"].items())[:SHIFTS_PRINTED]
    ]
    lines = [
        f"{found['model']}: {found['verdict']}."
        + " The model or the cohort is simulated." * found["simulated"],
        *found["findings"],
        *found["notes"],
        "",
        table(["", "people", "onsets", "expected", "hazard ratio", "AUC", ""], rows),
    ]
    return "\n".join(lines + [f"Inputs furthest off, in SDs: {', '.join(shifts)}."] * bool(shifts))
