from typing import Any

from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.train.nodes import train_model


def create_pipeline(model: str) -> Pipeline:
    def train(*inputs: Any) -> Any:
        return train_model(model, *inputs)

    inputs = ["cohort", "folds", "params:tasks", "params:split", f"params:models.{model}"]
    return Pipeline([Node(train, inputs, f"candidates_{model}", name=f"train_{model}")])
