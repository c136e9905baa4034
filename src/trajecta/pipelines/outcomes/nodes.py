from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from trajecta.cohort.table import Cohort
    from trajecta.training.study import Prepared


def find_outcomes(cohort: "Cohort", tasks: object, split: object) -> "pd.DataFrame":
    """One row for each task and prediction point, with what was seen to follow it."""
    from trajecta.training.study import define_studies
    from trajecta.training.tables import by_task, outcome_table

    return by_task(outcome_table, define_studies(cohort, tasks, split))


def split_people(cohort: "Cohort", tasks: object, split: object) -> "pd.DataFrame":
    """One row for each task and person, with their side and the fold that holds them out."""
    from trajecta.training.study import define_studies
    from trajecta.training.tables import by_task, split_table

    return by_task(split_table, define_studies(cohort, tasks, split))


def fit_folds(cohort: "Cohort", tasks: object, split: object) -> "Prepared":
    """Fit the preparation, the mixed models and the reference on each fold's training people."""
    from trajecta.training.study import define_studies, prepare_studies

    return prepare_studies(define_studies(cohort, tasks, split))


def build_features(
    cohort: "Cohort",
    tasks: object,
    split: object,
    folds: "Prepared",
    outcomes: "pd.DataFrame",
    sides: "pd.DataFrame",
) -> "pd.DataFrame":
    """One row for each task and prediction point: its side, its label and its features."""
    from trajecta.training.study import define_studies
    from trajecta.training.tables import by_task, feature_table

    features = by_task(feature_table, define_studies(cohort, tasks, split, folds))
    labels = outcomes[["task", "subject", "age", "label"]]
    return sides[["task", "subject", "side"]].merge(labels).merge(features, on=[*labels][:3])
