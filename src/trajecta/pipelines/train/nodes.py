from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.training.calibration import Candidate
    from trajecta.training.failures import Failure
    from trajecta.training.study import Prepared


def train_model(
    name: str,
    cohort: "Cohort",
    folds: "Prepared",
    tasks: object,
    split: object,
    entry: dict[str, Any],
) -> dict[str, "Candidate | Failure"]:
    from trajecta.training.cross_validation import train_candidates
    from trajecta.training.recipes import Recipe
    from trajecta.training.study import define_studies

    return train_candidates(define_studies(cohort, tasks, split, folds), Recipe.parse(name, entry))
