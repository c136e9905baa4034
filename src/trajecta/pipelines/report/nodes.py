from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.evaluation.leaderboard import Leaderboard


def write_report(
    cohort: "Cohort", boards: dict[str, "Leaderboard"], tasks: object, split: object, report: object
) -> tuple[bytes, dict[str, Any], dict[str, bytes], dict[str, bytes]]:
    from trajecta.evaluation.findings import ReportSettings
    from trajecta.evaluation.report.documents import run_report
    from trajecta.evaluation.study import define_studies

    settings = ReportSettings.parse(report, "parameters.report")
    made = run_report(define_studies(cohort, tasks, split), boards, settings)
    return made.page, made.evidence, made.plots, made.cards
