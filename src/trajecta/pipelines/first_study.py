"""The parameters with which a new workspace starts, worked out from the user's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajecta.cohort.reading import Description, describe_source
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.tasks import feasible_tasks


@dataclass(frozen=True)
class Plan:
    files: list[Path]  # to copy into the raw data folder, under their own names
    parameters: dict[str, Any]
    summary: dict[str, Any]


def plan_study(
    visits: Path | None,
    format: str | None,
    scans: Sequence[Path],
    genotypes: Path | None,
    horizon_years: float,
) -> Plan:
    files: list[Path] = []
    parameters: dict[str, Any] = {}
    if visits is None:
        simulated = simulate_cohort(SimulatorSettings())
        found = Description(simulated, "simulated", simulated.measures, {})
    else:
        found = describe_source(visits, format)
        files = [visits]
        parameters["cohort"] = {"sources": [{"visits": visits.name}]}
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
