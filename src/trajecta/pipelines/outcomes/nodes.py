from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.training.study import Prepared


def fit_folds(cohort: "Cohort", tasks: object, split: object) -> "Prepared":
    from trajecta.training.study import define_studies, prepare_studies

    return prepare_studies(define_studies(cohort, tasks, split))
