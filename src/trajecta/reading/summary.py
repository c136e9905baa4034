"""What `trajecta check` says about a study that loaded."""

from dataclasses import asdict
from typing import Any

import numpy as np

from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import (
    Task,
    candidate_tasks,
    prediction_points,
    require_enough,
    task_flow,
)
from trajecta.errors import UserError
from trajecta.reading.study import Description


def summarise(found: Description, horizon_years: float) -> dict[str, Any]:
    """The flow, the tasks and the columns, as JSON."""
    cohort = found.cohort
    tasks = candidate_tasks(cohort, horizon_years)
    return {
        "format": found.format,
        "simulated": cohort.simulated,
        "people": len(cohort.offsets) - 1,
        "visits": len(cohort.visits),
        "snps": len(cohort.genotypes.snps) if cohort.genotypes else 0,
        "tables": list(found.tables),
        "columns": found.roles,
        "flow": [asdict(step) for step in cohort.flow],
        "tasks": {name: _task(cohort, name, task) for name, task in tasks.items()},
        "measures": {name: _measure(cohort, name) for name in cohort.measures},
        "stages": list(cohort.stages),
        "covariates": list(cohort.covariates),
        "candidate_covariates": list(found.candidates),
        "left_out": found.left,
    }


def _task(cohort: Cohort, name: str, task: Task) -> dict[str, Any]:
    points = prediction_points(cohort, task)
    cannot_train = None
    try:
        require_enough(name, points)
    except UserError as reason:
        cannot_train = str(reason)
    flow = [asdict(step) for step in task_flow(cohort, points)]
    return {"horizon_years": task.horizon_years, "flow": flow, "cannot_train": cannot_train}


def _measure(cohort: Cohort, name: str) -> dict[str, float | None]:
    """`missing` is a share of the visits, and `people` counts those with any value."""
    values = cohort.numbers(name)
    held = ~np.isnan(values)
    return {
        "missing": float(1 - held.mean()),
        "people": int(np.logical_or.reduceat(held, cohort.offsets[:-1]).sum()),
        "min": float(np.nanmin(values)) if held.any() else None,
        "max": float(np.nanmax(values)) if held.any() else None,
    }
