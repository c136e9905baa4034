"""The report and the model cards of a run, and the report of an external validation."""

from base64 import b64encode
from dataclasses import asdict, dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from trajecta import __version__
from trajecta.cohort.table import Cohort
from trajecta.inference.risk import RiskModel
from trajecta.report import imaging, wording
from trajecta.report.assessments import external_assessment, internal_assessment, require_unseen
from trajecta.report.evidence import as_numbers, summarise
from trajecta.report.figures import draw
from trajecta.report.findings import Findings, ReportSettings, examine
from trajecta.report.shift import input_shift
from trajecta.training.leaderboard import BASELINE, UNCHANGED, Leaderboard
from trajecta.training.recipes import Recipe
from trajecta.training.study import Study


@dataclass(frozen=True)
class Report:
    page: bytes
    evidence: dict[str, Any]  # by task
    plots: dict[str, bytes]  # by file name
    cards: dict[str, bytes]  # likewise


def run_report(
    studies: list[Study], boards: dict[str, Leaderboard], settings: ReportSettings
) -> Report:
    recipe = Recipe.parse("imaging_model", settings.imaging_model)
    chapters, evidence = [], {}
    plots: dict[str, bytes] = {}
    cards: dict[str, bytes] = {}
    for study in studies:
        board = boards[study.name]
        findings = examine(internal_assessment(study, board, settings.smallest_group), settings)
        on_test = findings.assessment.basis == "test"
        added = imaging.imaging_value(study, recipe, on_test, settings.resamples)
        figures = draw(findings)
        chapters.append({"found": findings, "figures": figures, "board": board, "mri": added})
        mri: dict[str, Any] = {name: as_numbers(own) for name, own in added.by_inputs.items()}
        evidence[study.name] = summarise(findings) | {"imaging": mri or {"reason": added.reason}}
        plots |= {f"{study.name}.{name}.svg": svg for name, svg in figures.items()}
        cards |= _cards(findings, settings)
    page = _render("report.html", chapters=chapters, cohort=studies[0].cohort, settings=settings)
    return Report(page, evidence, plots, cards)


def validation_report(
    model: RiskModel, cohort: Cohort, trained_on: Cohort | None, settings: ReportSettings
) -> tuple[bytes, dict[str, Any]]:
    """The page, and its figures."""
    unchecked = require_unseen(model, cohort, trained_on)
    assessment = external_assessment(model, cohort, settings.smallest_group)
    findings, shifts = (
        examine(assessment, settings),
        input_shift(model, assessment, settings.smallest_group),
    )
    chapter = {"found": findings, "figures": draw(findings), "shifts": shifts}
    page = _render(
        "report.html", chapters=[chapter], cohort=cohort, settings=settings, unchecked=unchecked
    )
    identity = {"name": assessment.name, "version": assessment.bundle.manifest.version}
    return page, summarise(findings) | {
        "model": identity | {"digest": assessment.bundle.digest},
        "people_not_looked_up": unchecked,
        "shift": {name: asdict(shift) for name, shift in shifts.items()},
    }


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
