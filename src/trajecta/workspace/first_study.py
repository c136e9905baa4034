"""The parameters with which a new workspace starts, worked out from the user's files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajecta.cohort.measures import canonical_name
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.tasks import feasible_tasks
from trajecta.errors import UserError
from trajecta.reading import Description, describe_source
from trajecta.reading.mapping import MAPPING_ENDINGS
from trajecta.reading.source import Source


@dataclass(frozen=True)
class Plan:
    files: dict[str, Path]  # to copy into the raw data folder, by name
    parameters: dict[str, Any]
    summary: dict[str, Any]


def plan_study(visits: Path | None, reading: dict[str, Any], horizon_years: float) -> Plan:
    """`reading` holds the keywords of `describe_source`."""
    files: dict[str, Path] = {}
    parameters: dict[str, Any] = {}
    if visits is None:
        simulated = simulate_cohort(SimulatorSettings())
        found = Description(simulated, "simulated", simulated.measures, {})
    else:
        found = describe_source(visits, **reading)
        given = _source(visits, reading, str)
        files = _by_name(map(Path, given.paths))
        copied = _source(visits, reading, lambda path: Path(path).resolve().name)
        if found.format == "canonical":  # which would be a poor name for a study
            copied = copied.model_copy(update={"study": canonical_name(visits.resolve().stem)})
        parameters["cohort"] = {"sources": [copied.model_dump(mode="json", exclude_defaults=True)]}
    tasks = feasible_tasks(found.cohort, horizon_years)
    shown = {"from_stage", "to_stage", "horizon_years"}
    parameters["tasks"] = {name: task.model_dump(include=shown) for name, task in tasks.items()}
    summary = {
        "format": found.format,
        "people": len(found.cohort.offsets) - 1,
        "visits": len(found.cohort.visits),
        "measures": list(found.cohort.measures),
        "left_out": found.left,
        "tasks": {name: task.horizon_years for name, task in tasks.items()},
    }
    return Plan(files, parameters, summary)


def _source(visits: Path, reading: dict[str, Any], spelled: Callable[[Any], str]) -> Source:
    format, genotypes = reading["format"], reading["genotypes"]
    return Source(
        visits=spelled(visits),
        format=spelled(format) if format and format.endswith(MAPPING_ENDINGS) else format,
        scans=tuple(map(spelled, reading["scans"])),
        genotypes=genotypes and spelled(genotypes),
        date_order=reading["date_order"],
    )


def _by_name(paths: Iterable[Path]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in map(Path.resolve, paths):
        if files.setdefault(path.name, path) != path:
            raise UserError(f"{files[path.name]} and {path} share a name. Rename one of them.")
    return files
