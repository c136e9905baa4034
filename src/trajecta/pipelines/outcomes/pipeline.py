from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.outcomes.nodes import fit_folds


def create_pipeline() -> Pipeline:
    inputs = ["cohort", "params:tasks", "params:split"]
    return Pipeline([Node(fit_folds, inputs, "folds", name="fit_folds")])
