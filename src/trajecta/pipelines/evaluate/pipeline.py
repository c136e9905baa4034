from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.evaluate.nodes import rank_models


def create_pipeline(models: list[str]) -> Pipeline:
    inputs = {
        "cohort": "cohort",
        "folds": "folds",
        **{key: f"params:{key}" for key in ("tasks", "split", "selection")},
        **{model: f"candidates_{model}" for model in models},
    }
    return Pipeline([Node(rank_models, inputs, ["leaderboards", "metrics"], name="rank_models")])
