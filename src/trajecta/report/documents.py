"""The report and the model cards of a run, and the report of an external validation."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from operator import call
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from trajecta import __version__
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.parallel import run_jobs
from trajecta.report import imaging, wording
from trajecta.report.assessments import external_assessment, internal_assessment
from trajecta.report.evidence import as_numbers, summarise
from trajecta.report.figures import draw
from trajecta.report.findings import Assessment, Findings, ReportSettings, examine
from trajecta.report.shift import input_shift
from trajecta.training.leaderboard import BASELINE, UNCHANGED, Leaderboard
from trajecta.training.overlap import require_unseen
from trajecta.training.recipes import Recipe
from trajecta.training.study import Study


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
    results = run_jobs(call, jobs, "report")

    chapters, evidence = [], {}
    plots: dict[str, bytes] = {}
    cards: dict[str, bytes] = {}
    for (study, _), chapter, added in zip(judged, results, results[len(judged) :], strict=False):
        chapters.append(chapter | {"board": boards[study.name], "mri": added})
        mri: dict[str, Any] = {name: as_numbers(own) for name, own in added.by_inputs.items()}
        evidence[study.name] = summarise(chapter["found"]) | {
            "imaging": mri or {"reason": added.reason}
        }
        plots |= {f"{study.name}.{name}.svg": svg for name, svg in chapter["figures"].items()}
        cards |= _cards(chapter["found"], settings)
    page = _render(
        "report.html",
        chapters=chapters,
        cohort=studies[0].cohort,
        settings=settings,
        left_out=left_out,
    )
    return Report(page, evidence, plots, cards)


def validation_report(
    model: RiskModel, cohort: Cohort, trained_on: Cohort | None, settings: ReportSettings
) -> tuple[bytes, dict[str, Any]]:
    """The page, and its figures. Without `trained_on`, overlap with it cannot be checked."""
    if trained_on:
        require_unseen(model.bundle.manifest, cohort, trained_on)
    assessment = external_assessment(model, cohort, settings.smallest_group)
    shifts = input_shift(model, assessment, settings.smallest_group)
    chapter: dict[str, Any] = _chapter(assessment, settings) | {"shifts": shifts}
    unchecked = 0 if trained_on else len(cohort.offsets) - 1
    page = _render(
        "report.html",
        chapters=[chapter],
        cohort=cohort,
        settings=settings,
        unchecked=unchecked,
        left_out={},
    )
    identity = {"name": assessment.name, "version": assessment.bundle.manifest.version}
    return page, summarise(chapter["found"]) | {
        "model": identity | {"digest": assessment.bundle.digest},
        "overlap_checked": not unchecked,
        "people_not_looked_up": unchecked,
        "shift": {name: asdict(shift) for name, shift in shifts.items()},
    }


def _chapter(assessment: Assessment, settings: ReportSettings) -> dict[str, Any]:
    findings = examine(assessment, settings)
    return {"found": findings, "figures": draw(findings)}


def _cards(findings: Findings, settings: ReportSettings) -> dict[str, bytes]:
    assessment = findings.assessment
    return {
        f"{assessment.name}.{model}.md": _render(
            "model_card.md", found=findings, model=model, settings=settings
        )
        for model in assessment.bundles
    }


def _render(template: str, **context: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(context).encode()


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals |= {
    "words": wording,
    "version": __version__,
    "imaging": imaging,
    "BASELINE": BASELINE,
    "RIVALS": {BASELINE: "the last-visit baseline", UNCHANGED: "assuming no change"},
    "FACTORS": {"sex": "Sex", "age": "Age", "visits": "Visits so far", "site": "Site"},
}
_TEMPLATES.filters |= {
    "number": wording.number,
    "limits": wording.limits,
    "with_limits": wording.with_limits,
    "text": wording.markdown_text,
    "partition": str.partition,
    "count": "{:,}".format,
    "base64": lambda content: b64encode(content).decode(),
}
