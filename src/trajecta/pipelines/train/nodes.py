from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.training.cross_validation import Candidate


def train_model(
    name: str, cohort: "Cohort", tasks: object, split: object, entry: dict[str, Any]
) -> dict[str, "Candidate"]:
    from trajecta.training.cross_validation import train_candidates
    from trajecta.training.recipes import Recipe
    from trajecta.training.study import define_studies

    return train_candidates(define_studies(cohort, tasks, split), Recipe.parse(name, entry))
