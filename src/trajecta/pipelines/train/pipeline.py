from functools import partial

from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.train.nodes import train_model


def create_pipeline(model: str) -> Pipeline:
    inputs = ["cohort", "params:tasks", "params:split", f"params:models.{model}"]
    train = Node(partial(train_model, model), inputs, f"candidates_{model}", name=f"train_{model}")
    return Pipeline([train])
