from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.register.nodes import register_models


def create_pipeline() -> Pipeline:
    results = ["leaderboards", "metrics", "evidence", "report", "plots", "model_cards"]
    inputs = [*results, "memory_bundle", "equivalence_bundle"]
    return Pipeline([Node(register_models, inputs, "registrations", name="register_models")])
