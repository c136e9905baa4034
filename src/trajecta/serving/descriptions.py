"""What a risk model says of itself: its task, its inputs, what it rests on, and an example."""

from typing import Any

import numpy as np

from trajecta.cohort.glossary import describe
from trajecta.cohort.histories import LEVEL_MARK
from trajecta.cohort.labels import SEXES
from trajecta.inference.explanation import CohortCurves, typical_age
from trajecta.inference.latent import has_embedding
from trajecta.inference.risk import RiskModel

EXAMPLE_YEARS = np.arange(-2, 2)
EXAMPLE_PACE = 4  # years along the cohort's curves for each year lived
COUNTED = ("points", "words", "digits", "level", "seconds")  # units that come in whole numbers


def describe_model(model: RiskModel, curves: CohortCurves) -> dict[str, Any]:
    """The `details` of GET /models. Everything comes from the bundle, and none is one person's."""
    manifest = model.bundle.manifest
    figures = ("auc", "brier", "observed_risk")
    return {
        "family": manifest.contract["model"],
        "task": manifest.contract["task"],
        "measures": list(model.measures),
        "covariates": model.covariates,
        "derived": model.derived,
        "stages": model.stages,
        "max_years": float(model.edges[-1]) if model.has_curves else None,
        "has_embedding": has_embedding(model),
        "inputs": _inputs(model),
        "basis": {
            "study": manifest.lineage.get("study"),
            "people": manifest.lineage.get("trained_on", {}).get("people"),
            "visits": manifest.lineage.get("trained_on", {}).get("visits"),
            "typical_age": typical_age(model),
            **{
                part: {name: manifest.metrics.get(part, {}).get(name) for name in figures}
                for part in ("cv", "test")
            },
        },
        "example": _example(model, curves),
    }


def _inputs(model: RiskModel) -> dict[str, dict[str, Any]]:
    """What the training data held, in words, with the usual range where there is no fixed scale."""
    ranges = model.ranges
    usual = dict(zip(ranges.names, ranges.usual.T.tolist(), strict=True))
    absent = {name for name, mean in zip(ranges.names, ranges.mean, strict=True) if np.isnan(mean)}
    inputs = {}
    for name in dict.fromkeys(("age", "sex", "diagnosis", *ranges.names, *model.covariates)):
        if name not in absent:
            term, levels = describe(name), _levels(model, name)
            note, span = ", ".join(levels) or term.note, None if term.scale else usual.get(name)
            if name == "education" and usual[name][1] < 2:
                note, span = "0 or 1, as the study coded it; not years", None
            inputs[name] = {"title": term.title, "note": note, "usual": span}
    return inputs


def _levels(model: RiskModel, name: str) -> tuple[str, ...]:
    parts = (column.partition(LEVEL_MARK) for column in model.preparation.covariates)
    fixed = {"sex": SEXES, "diagnosis": model.stages}
    return fixed.get(name) or tuple(own for key, _, own in parts if key == name and own)


def _example(model: RiskModel, curves: CohortCurves) -> dict[str, Any]:
    """A made-up person who runs ahead along the cohort's curves, and so is nobody's data."""
    middle = round(float(curves.ages.mean()))
    means = dict(zip(model.ranges.names, model.ranges.mean.tolist(), strict=True))
    visits: list[dict[str, Any]] = [{"age": age} for age in (middle + EXAMPLE_YEARS).tolist()]
    for name in model.measures:
        curve = curves.of(name)
        values = np.interp(middle + EXAMPLE_PACE * EXAMPLE_YEARS, curve["age"], curve["middle"])
        for visit, value in zip(visits, values.tolist(), strict=True):
            visit[name] = _recorded(name, means[name] if name == "icv" else value)
    for name, kind in model.covariates.items():
        usual = _recorded(name, means[name]) if kind == "number" else _levels(model, name)[0]
        visits = [visit | {name: usual} for visit in visits]
    personal = {n: round(means[n]) for n in ("education", "apoe4") if np.isfinite(means[n])}
    return {"subject": "example", "sex": "F", **personal, "visits": visits}


def _recorded(name: str, value: float) -> float:
    """Rounded to a value that the instrument can give."""
    if name in ("cdr", "cdrsb"):
        return round(2 * value) / 2 if value < 1 or name == "cdrsb" else round(value)
    return round(value) if describe(name).unit in COUNTED else float(f"{value:.3g}")
