from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.evaluation.cross_validation import Candidate


def train_model(
    name: str, cohort: "Cohort", tasks: object, split: object, entry: dict[str, Any]
) -> dict[str, "Candidate"]:
    from trajecta.evaluation.cross_validation import train_candidates
    from trajecta.evaluation.study import define_studies
    from trajecta.models.training import Recipe

    return train_candidates(define_studies(cohort, tasks, split), Recipe.parse(name, entry))
