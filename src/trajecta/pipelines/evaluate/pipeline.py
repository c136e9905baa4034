from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.evaluate.nodes import rank_models, summarise_scores


def create_pipeline(models: list[str]) -> Pipeline:
    inputs = {
        "cohort": "cohort",
        "folds": "folds",
        **{key: f"params:{key}" for key in ("tasks", "split", "selection")},
        "forecaster": "forecaster",
        **{f"candidates_{model}": f"candidates_{model}" for model in models},
    }
    return Pipeline(
        [
            Node(rank_models, inputs, ["leaderboards", "metrics"], name="rank_models"),
            Node(summarise_scores, "metrics", "scores", name="summarise_scores"),
        ]
    )
