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
from trajecta.reading.pooling import require_inputs
from trajecta.reading.source import Source


@dataclass(frozen=True)
class Plan:
    files: dict[str, Path]  # to copy into the raw data folder, by name
    parameters: dict[str, Any]
    summary: dict[str, Any]


def plan_study(visits: Path | None, reading: dict[str, Any], horizon_years: float) -> Plan:
    """Read the visits, or else simulate some, and choose the tasks that they can train.

    `reading` holds the keywords of `describe_source`.
    """
    files: dict[str, Path] = {}
    parameters: dict[str, Any] = {}
    if visits is None:
        simulated = simulate_cohort(SimulatorSettings())
        found = Description(simulated, "simulated")
    else:
        found = describe_source(visits, **reading)
        require_inputs(visits, found)
        files = by_name(map(Path, source_for(visits, reading, str).paths))
        copied = source_for(visits, reading, lambda path: Path(path).resolve().name)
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
        "covariates": list(found.cohort.covariates),
        "candidate_covariates": list(found.candidates),
        "left_out": found.left,
        "tasks": {name: task.horizon_years for name, task in tasks.items()},
    }
    return Plan(files, parameters, summary)


def source_for(visits: Path, reading: dict[str, Any], spelled: Callable[[Any], str]) -> Source:
    """The source that the command line describes, with each path as `spelled` gives it."""
    format, genotypes = reading["format"], reading["genotypes"]
    return Source(
        visits=spelled(visits),
        format=spelled(format) if format and format.endswith(MAPPING_ENDINGS) else format,
        measures=reading.get("measures"),
        covariates=reading.get("covariates", ()),
        scans=tuple(map(spelled, reading["scans"])),
        genotypes=genotypes and spelled(genotypes),
        date_order=reading["date_order"],
    )


def by_name(paths: Iterable[Path]) -> dict[str, Path]:
    """The files by the names that their copies will have."""
    files: dict[str, Path] = {}
    for path in map(Path.resolve, paths):
        if files.setdefault(path.name, path) != path:
            raise UserError(f"{files[path.name]} and {path} share a name. Rename one of them.")
    return files
