from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.training.leaderboard import Leaderboard
    from trajecta.training.study import Prepared


def write_report(
    cohort: "Cohort",
    folds: "Prepared",
    boards: dict[str, "Leaderboard"],
    metrics: dict[str, Any],
    tasks: object,
    split: object,
    report: object,
) -> tuple[bytes, dict[str, Any], dict[str, bytes], dict[str, bytes]]:
    from trajecta.report.documents import run_report
    from trajecta.report.findings import ReportSettings
    from trajecta.training.study import define_studies

    settings = ReportSettings.parse(report, "parameters.report")
    made = run_report(define_studies(cohort, tasks, split, folds), boards, metrics, settings)
    return made.page, made.evidence, made.plots, made.cards
