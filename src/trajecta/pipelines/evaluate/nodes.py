from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.bundle.store import Bundle
    from trajecta.cohort.table import Cohort
    from trajecta.training.calibration import Candidate
    from trajecta.training.failures import Failure
    from trajecta.training.leaderboard import Leaderboard
    from trajecta.training.study import Prepared

SHOWN = ("brier", "auc")


def rank_models(
    cohort: "Cohort",
    folds: "Prepared",
    tasks: object,
    split: object,
    selection: object,
    forecaster: "Bundle | None" = None,
    **candidates: dict[str, "Candidate | Failure"],
) -> tuple[dict[str, "Leaderboard"], dict[str, Any]]:
    from trajecta.training.leaderboard import SelectionSettings, rank_tasks
    from trajecta.training.study import define_studies

    settings = SelectionSettings.parse(selection, "parameters.selection")
    by_model = {name.removeprefix("candidates_"): own for name, own in candidates.items()}
    studies = define_studies(cohort, tasks, split, folds)
    return rank_tasks(studies, folds, by_model, settings, forecaster)


def summarise_scores(metrics: dict[str, Any]) -> dict[str, Any]:
    """Each task's best model and its cross-validated scores: what experiments are compared on."""
    return {
        task: {"model": best} | {f"cv_{name}": own["models"][best]["cv"][name] for name in SHOWN}
        for task, own in metrics.items()
        if (best := own["champion"])
    }
