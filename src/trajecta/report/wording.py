"""Figures and verdicts in words, for the page, the cards and the terminal."""

import re
from dataclasses import dataclass

import numpy as np

from trajecta.cohort.tasks import Task
from trajecta.metrics.performance import Figures
from trajecta.metrics.resampling import Interval
from trajecta.report.findings import Assessment

STAGE_NAMES = {"CN": "normal cognition", "MCI": "MCI", "Dementia": "dementia"}
NOTICE = "This is research software and not a medical device. Do not use it for a patient's care."
SIMULATED = "The people are made up, so nothing here says how a model would do on real people."


@dataclass(frozen=True)
class Verdict:
    outcome: str  # "better", "worse" or "unproven"
    text: str


def verdict(figures: Figures, reference: str, called: str) -> Verdict:
    """From the paired differences. It takes the Brier score, which ranks models, to be better."""
    auc, brier = (_direction(figures[f"{name}_minus_{reference}"]) for name in ("auc", "brier"))
    if brier < 0 <= auc:
        return Verdict("better", f"Better than {called}" + ", but not clearly in AUC" * (not auc))
    if brier > 0 >= auc:
        return Verdict("worse", f"Worse than {called}")
    aside = {1: ", though its AUC is higher", 0: "", -1: ", and its AUC is lower"}[auc]
    return Verdict("unproven", f"Not shown to be better than {called}{aside}")


def question(task: Task) -> str:
    years = f"{task.horizon_years:g} year" + "s" * (task.horizon_years != 1)
    if task.kind == "next_diagnosis":
        return f"The diagnosis {years} ahead"
    when = f"within {years}" if task.design == "prospective" else "in matched groups"
    start, target = (STAGE_NAMES.get(stage, stage) for stage in (task.from_stage, task.to_stage))
    return f"From {start} to {target} {when}"


def deaths(assessment: Assessment) -> str:
    if assessment.has_deaths:
        return "Deaths were recorded, so a risk is the chance of converting before dying."
    return "No competing deaths were recorded, so a risk is that for someone who stays alive."


def basis(assessment: Assessment) -> str:
    if assessment.basis == "test":
        return "Figures are for test people, who had no part in training or choosing the model."
    if assessment.basis == "external":
        return "Figures are for another cohort, with the model frozen."
    held_out = assessment.bundle.manifest.lineage["parameters"]["split"]["test_fraction"]
    why = "Too few test people have an outcome" if held_out else "No test people were set aside"
    return (
        f"{why}, so figures are cross-validated on the training people. The winner was chosen on "
        "them, which flatters it a little."
    )


def number(value: float | None, style: str = ".3f") -> str:
    if value is None or np.isnan(value):
        return "n/a"
    return format(value, style).replace("-", "\N{MINUS SIGN}")


def limits(interval: Interval, style: str = ".3f") -> str:
    if np.isnan(interval).any():
        return "too few events to say"
    return f"{number(interval[1], style)} to {number(interval[2], style)}"


def with_limits(interval: Interval, style: str = ".3f") -> str:
    return f"{number(interval[0], style)} ({limits(interval, style)})"


def markdown_text(text: object) -> str:
    """Text that Markdown shows as it is. An underscore inside a word is already inert."""
    special = r"[\\`*\[\]|#!~:@$<>&]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", " ".join(str(text).split()))


def _direction(difference: Interval) -> int:
    return int(difference[1] > 0) - int(difference[2] < 0)
