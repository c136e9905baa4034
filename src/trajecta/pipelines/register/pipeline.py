from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.register.nodes import identify_versions, register_models


def create_pipeline(simulators: list[str]) -> Pipeline:
    results = ["leaderboards", "metrics", "evidence", "report", "plots", "model_cards"]
    inputs = [*results, "experiment", *(f"{name}_bundle" for name in simulators)]
    return Pipeline(
        [
            Node(register_models, inputs, "standings", name="register_models"),
            Node(identify_versions, "standings", "registrations", name="identify_versions"),
        ]
    )
