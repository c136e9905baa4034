from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.evaluation.leaderboard import Leaderboard


def write_report(
    cohort: "Cohort", boards: dict[str, "Leaderboard"], tasks: object, split: object, report: object
) -> tuple[bytes, dict[str, Any], dict[str, bytes], dict[str, bytes]]:
    from trajecta.evaluation.report.plain import plain_report
    from trajecta.evaluation.study import define_studies

    return plain_report(define_studies(cohort, tasks, split), boards)
