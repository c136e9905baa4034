"""Figures and verdicts in words, for the page, the cards and the terminal."""

import re
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from trajecta.cohort.glossary import describe
from trajecta.cohort.tasks import Task
from trajecta.features.encoder import encoder_class, from_npz
from trajecta.inference.risk import encoder_file
from trajecta.metrics.importance import GENOTYPES, covariate_input
from trajecta.metrics.performance import Figures
from trajecta.metrics.resampling import Interval
from trajecta.training.leaderboard import Leaderboard

if TYPE_CHECKING:
    from trajecta.report.findings import Assessment, Findings

STAGE_NAMES = {"CN": "normal cognition", "MCI": "MCI", "Dementia": "dementia"}
NOTICE = "This is research software and not a medical device. Do not use it for a patient's care."
SIMULATED = "The people are made up, so nothing here says how a model would do on real people."
WITHHELD = "withheld"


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
    if task.kind == "next_diagnosis":
        return f"The diagnosis {years(task.horizon_years)} ahead"
    when = f"within {years(task.horizon_years)}" if task.gives_risk else "in matched groups"
    start, target = (STAGE_NAMES.get(stage, stage) for stage in (task.from_stage, task.to_stage))
    return f"From {start} to {target} {when}"


def deaths(recorded: bool) -> str:
    if recorded:
        return "A risk is the chance of converting before dying."
    return "It had no deaths to learn from, or too few, so a risk is for someone who stays alive."


def basis(assessment: "Assessment") -> str:
    if assessment.basis == "test":
        return "Figures are for test people, who had no part in training or choosing the model."
    if assessment.basis == "external":
        return "Figures are for another cohort, with the model frozen."
    split = assessment.bundle.manifest.lineage["parameters"]["split"]
    why = "Too few test people have an outcome"
    why = why if split["test_fraction"] else "No test people were set aside"
    repeat = " (the first repeat)" * (split["repeats"] > 1)
    return (
        f"{why}, so figures are cross-validated on the training people{repeat}. The winner was "
        "chosen on them, which flatters it a little."
    )


def sample(findings: "Findings") -> str:
    """Who was analysed, and how the count of people bears on figures that are by visit."""
    assessment, outcomes = findings.assessment, findings.outcomes
    points = assessment.judged.points
    people = f"There are {findings.people:,} people"
    if outcomes.converters and assessment.is_conversion:
        seen = "were seen to convert" if assessment.gives_risk else "converted"
        people += f", of whom {outcomes.converters[-1]:,} {seen}"
    if assessment.task.design == "retrospective":
        return f"{people}, at one visit each."
    text = f"{people}. Each of their {len(points):,} visits counts as one prediction."
    unseen = " The observed risk is by visit, and includes an estimate of the conversions not seen."
    return text + unseen * assessment.gives_risk


def passed_over(board: Leaderboard) -> dict[str, str]:
    """Each entry that ranks above the winner, and why it could not win."""
    names = list(board.entries)
    rows = "holds training people's rows, so it may win only with selection.allow_training_rows"
    return {
        name: rows if board.entries[name].bundle else "is a rule, not a model that can be served"
        for name in names[: names.index(board.champion)]
    }


def description(assessment: "Assessment", model: str) -> str:
    """One line on a model of the leaderboard."""
    if model not in assessment.bundles:
        return "Assumes that the diagnosis stays as it is."
    contract = assessment.bundles[model].manifest.contract
    if weights := contract.get("weights"):
        if len(weights) == 1:
            return f"The same as {next(iter(weights))}, since no mixture did better than that."
        members = sorted(weights, key=weights.get, reverse=True)
        shares = ", ".join(f"{weights[name]:.0%} {name}" for name in members)
        return f"A mean with fitted weights: {shares}."
    return str(contract.get("description", ""))


def other_inputs(assessment: "Assessment", model: str) -> list[str]:
    """What a model reads besides measures. A covariate that nobody had plays no part."""
    histories, bundle = assessment.cohort.histories, assessment.bundles[model]
    read = bundle.manifest.contract
    table = histories.with_covariates(tuple(read["covariates"])).covariates
    recorded = [~np.isnan(column).all() for column in table.T]
    names = ["age", *dict.fromkeys(map(covariate_input, compress(read["covariates"], recorded)))]
    encoders = (
        from_npz(encoder_class(kind), bundle.files[encoder_file(member)])
        for member, kind in read["encoders"].items()
    )
    return names + ["genotypes"] * any(getattr(own, "snps", ()) for own in encoders)


def input_name(name: str) -> str:
    """In full, with the column's name where the full name does not show it."""
    title = "All genotypes" if name == GENOTYPES else describe(name).title
    plain = name.replace("_", " ").lower() in title.lower() or title == name.replace("=", ": ")
    return title if plain else f"{title} ({name})"


def years(amount: float) -> str:
    return f"{amount:g} year" + "s" * (amount != 1)


def count(amount: int | None) -> str:
    return WITHHELD if amount is None else f"{amount:,}"


def share(value: float | None) -> str:
    """A whole percentage that reads 0% or 100% only if it is exactly that."""
    if value and 0 < value < 0.005:
        return "<1%"
    return ">99%" if value and 0.995 <= value < 1 else number(value, ".0%")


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
    special = r"[\\`*\[\]|#!~@$<>&]|:(?! )|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", " ".join(str(text).split()))


def _direction(difference: Interval) -> int:
    return int(difference[1] > 0) - int(difference[2] < 0)
