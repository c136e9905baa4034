from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.forecast.nodes import train_forecaster


def create_pipeline() -> Pipeline:
    inputs = ["cohort", "params:split"]
    return Pipeline([Node(train_forecaster, inputs, "forecaster", name="train_forecaster")])
