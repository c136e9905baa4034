"""A task's findings as nested numbers, for `dvc metrics`, MLflow and `--json`."""

import re
from typing import Any

import numpy as np

from trajecta.cohort.measures import is_imaging
from trajecta.metrics.performance import Figures
from trajecta.metrics.resampling import Interval
from trajecta.metrics.subgroups import Subgroup
from trajecta.report.findings import Findings
from trajecta.report.forecasts import ForecastFindings

MAX_FORECASTS = 16  # measures; each is several columns of `dvc metrics show`


def summarise(findings: Findings) -> dict[str, Any]:
    assessment, champion = findings.assessment, findings.assessment.champion
    by_class = {
        name: {key: findings.figures[key][:, k] for key in ("precision", "recall", "f1")}
        for k, name in enumerate(assessment.judged.points.classes)
    }
    classes = [_key(name) for name in by_class]
    shares = findings.figures["confusion"][0].round(2).tolist()
    subgroups = {
        factor: _keyed([(group.name, _subgroup(group, champion)) for group in by.groups])
        or {"reason": by.note}
        for factor, by in findings.subgroups.items()
    }
    return {
        "champion": champion,
        "basis": assessment.basis,
        "simulated": assessment.simulated,
        "people": findings.people,
        "visits": len(assessment.judged.points),
        "threshold": _number(findings.threshold),
        "models": {name: as_numbers(figures) for name, figures in findings.by_model.items()},
        "classes": {_key(name): as_numbers(figures) for name, figures in by_class.items()},
        "confusion": {
            true: dict(zip(classes, row, strict=True))
            for true, row in zip(classes, shares, strict=True)
        },
        "death_recorded": assessment.has_deaths,
        "over_time": {
            _key(f"{year:g}y"): as_numbers(own.figures) for year, own in findings.over_time.items()
        },
        "everyone": _subgroup(findings.everyone, champion),
        "subgroups": subgroups,
        "importance": _keyed([(n, _limits(move)) for n, move in findings.importance.moves.items()]),
    }


def forecast_numbers(forecasts: ForecastFindings) -> dict[str, Any]:
    """Of up to MAX_FORECASTS measures, those from scans last."""
    found = forecasts.evidence()
    if measures := found.get("measures"):
        names = sorted(measures, key=is_imaging)[:MAX_FORECASTS]
        found["measures"] = _keyed([(name, measures[name]) for name in names])
    return found


def as_numbers(figures: Figures) -> dict[str, Any]:
    return {name: _limits(interval) for name, interval in figures.items() if interval.ndim == 1}


def _subgroup(group: Subgroup, model: str) -> dict[str, Any]:
    counts = {"people": group.people, "visits": group.visits, "converters": group.converters}
    return counts | as_numbers(group.by_model[model])


def _limits(interval: Interval) -> dict[str, float | None]:
    return dict(zip(("estimate", "low", "high"), map(_number, interval), strict=True))


def _number(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 6)


def _key(name: str) -> str:
    """MLflow allows few characters in a metric's name, and DVC joins keys with dots."""
    return re.sub(r"\W+", "_", name)[:60]


def _keyed(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    keyed: dict[str, Any] = {}
    for name, value in entries:
        key = _key(name)
        while key in keyed:
            key += "_"
        keyed[key] = value
    return keyed
