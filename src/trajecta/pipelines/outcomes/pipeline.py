from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.outcomes.nodes import build_features, find_outcomes, fit_folds, split_people


def create_pipeline() -> Pipeline:
    study = ["cohort", "params:tasks", "params:split"]
    tables = ["folds", "outcomes", "split"]
    return Pipeline(
        [
            Node(find_outcomes, study, "outcomes", name="find_outcomes"),
            Node(split_people, study, "split", name="split_people"),
            Node(fit_folds, study, "folds", name="fit_folds"),
            Node(build_features, [*study, *tables], "features", name="build_features"),
        ]
    )
