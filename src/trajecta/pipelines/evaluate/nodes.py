from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.training.calibration import Candidate
    from trajecta.training.failures import Failure
    from trajecta.training.leaderboard import Leaderboard
    from trajecta.training.study import Prepared


def rank_models(
    cohort: "Cohort",
    folds: "Prepared",
    tasks: object,
    split: object,
    selection: object,
    **candidates: dict[str, "Candidate | Failure"],
) -> tuple[dict[str, "Leaderboard"], dict[str, Any]]:
    from trajecta.training.leaderboard import SelectionSettings, rank_tasks
    from trajecta.training.study import define_studies

    settings = SelectionSettings.parse(selection, "parameters.selection")
    return rank_tasks(define_studies(cohort, tasks, split, folds), folds, candidates, settings)
