"""The report and the model cards of a run, and the report of an external validation."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from operator import call
from typing import Any

from trajecta.bundle.store import Bundle
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.parallel import run_jobs
from trajecta.report import imaging
from trajecta.report.assessments import external_assessment, internal_assessment
from trajecta.report.evidence import as_numbers, forecast_numbers, summarise
from trajecta.report.figures import draw
from trajecta.report.findings import Assessment, Findings, ReportSettings, examine
from trajecta.report.forecasts import forecast_findings
from trajecta.report.rendering import render
from trajecta.report.shift import input_shift
from trajecta.training.leaderboard import Leaderboard
from trajecta.training.overlap import require_unseen
from trajecta.training.recipes import Recipe
from trajecta.training.study import Study

DIGEST_LENGTH = 12


@dataclass(frozen=True)
class Report:
    page: bytes
    evidence: dict[str, Any]  # by task
    plots: dict[str, bytes]  # by file name
    cards: dict[str, bytes]  # likewise


def run_report(
    studies: list[Study],
    boards: dict[str, Leaderboard],
    metrics: dict[str, Any],
    settings: ReportSettings,
) -> Report:
    """Of the tasks that have a leaderboard. `metrics` says why the others have none."""
    recipe = Recipe.parse("imaging_model", settings.imaging_model)
    left_out = {name: own["reason"] for name, own in metrics.items() if name not in boards}
    judged = []
    for study in (study for study in studies if study.name in boards):
        try:
            judged.append(
                (study, internal_assessment(study, boards[study.name], settings.smallest_group))
            )
        except UserError as error:
            left_out[study.name] = str(error)
    if not judged:
        raise UserError("\n".join(left_out.values()))
    jobs: list[Callable[[], Any]] = [partial(_chapter, own, settings) for _, own in judged]
    jobs += [
        partial(imaging.imaging_value, study, recipe, own.basis == "test", settings.resamples)
        for study, own in judged
    ]
    first, unseen = judged[0][1], judged[0][0].is_test_person  # all tasks share one forecaster
    jobs += [
        partial(forecast_findings, first.bundle, first.cohort, unseen, settings.smallest_group)
    ]
    *results, forecasts = run_jobs(call, jobs, "report")

    run = run_id(bundle for _, own in judged for bundle in own.bundles.values())
    chapters, evidence = [], {}
    plots: dict[str, bytes] = {}
    cards: dict[str, bytes] = {}
    for (study, _), chapter, added in zip(judged, results, results[len(judged) :], strict=False):
        chapters.append(chapter | {"board": boards[study.name], "mri": added})
        mri: dict[str, Any] = {name: as_numbers(own) for name, own in added.by_inputs.items()}
        evidence[study.name] = summarise(chapter["found"]) | {
            "imaging": mri or {"reason": added.reason},
            "run": run,
            "forecasts": forecast_numbers(forecasts),
        }
        plots |= {f"{study.name}.{name}.svg": svg for name, svg in chapter["figures"].items()}
        cards |= _cards(chapter["found"], boards[study.name], run)
    page = _page(
        chapters, studies[0].cohort, settings, f"run {run}", left_out=left_out, forecasts=forecasts
    )
    return Report(page, evidence, plots, cards)


def validation_report(
    model: RiskModel, cohort: Cohort, trained_on: Cohort | None, settings: ReportSettings
) -> tuple[bytes, dict[str, Any]]:
    """The page, and its figures. Without `trained_on`, overlap with it cannot be checked."""
    if trained_on:
        require_unseen(model.bundle.manifest, cohort, trained_on)
    assessment = external_assessment(model, cohort, settings.smallest_group)
    # Like the training summary, this covers people's visits until their last one at risk.
    at_risk, _ = cohort.histories.around(assessment.at_risk.rows)
    shifts = input_shift(model, at_risk, settings.smallest_group)
    chapter: dict[str, Any] = _chapter(assessment, settings) | {"shifts": shifts}
    unchecked = 0 if trained_on else len(cohort.offsets) - 1
    made_from = f"model digest {model.bundle.digest[:DIGEST_LENGTH]}"
    page = _page([chapter], cohort, settings, made_from, unchecked=unchecked, left_out={})
    identity = {"name": assessment.name, "version": assessment.bundle.manifest.version}
    return page, summarise(chapter["found"]) | {
        "model": identity | {"digest": assessment.bundle.digest},
        "overlap_checked": not unchecked,
        "people_not_looked_up": unchecked,
        "shift": {name: asdict(shift) for name, shift in shifts.items()},
    }


def run_id(bundles: Iterable[Bundle]) -> str:
    """A digest of a run's models, and so of their data and settings. The same run made again has
    the same id, unlike in MLflow, whose id does not exist until the report does."""
    digests = "".join(sorted(bundle.digest for bundle in bundles))
    return sha256(digests.encode()).hexdigest()[:DIGEST_LENGTH]


def _chapter(assessment: Assessment, settings: ReportSettings) -> dict[str, Any]:
    findings = examine(assessment, settings)
    return {"found": findings, "figures": draw(findings)}


def _page(
    chapters: list[dict[str, Any]],
    cohort: Cohort,
    settings: ReportSettings,
    made_from: str,
    **context: Any,
) -> bytes:
    # Only the page is dated. Cards are registered by their hash, and the rest is compared by DVC.
    context |= {"date": datetime.now(UTC).date().isoformat(), "made_from": made_from}
    context |= {"chapters": chapters, "cohort": cohort, "settings": settings, "imaging": imaging}
    return render("report.html", **context)


def _cards(findings: Findings, board: Leaderboard, run: str) -> dict[str, bytes]:
    assessment = findings.assessment
    return {
        f"{assessment.name}.{model}.md": render(
            "model_card.md", found=findings, board=board, model=model, run=run
        )
        for model in assessment.bundles
    }
