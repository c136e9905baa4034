from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.training.cross_validation import Candidate
    from trajecta.training.leaderboard import Leaderboard


def rank_models(
    cohort: "Cohort",
    tasks: object,
    split: object,
    selection: object,
    **candidates: dict[str, "Candidate"],
) -> tuple[dict[str, "Leaderboard"], dict[str, Any]]:
    from trajecta.training.leaderboard import SelectionSettings, rank, summarise
    from trajecta.training.study import define_studies

    settings = SelectionSettings.parse(selection, "parameters.selection")
    boards, metrics = {}, {}
    for study in define_studies(cohort, tasks, split):
        entered = {model: by_task[study.name] for model, by_task in candidates.items()}
        boards[study.name] = rank(study, entered, settings)
        metrics[study.name] = summarise(study, boards[study.name])
    return boards, metrics
