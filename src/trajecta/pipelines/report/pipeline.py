from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.report.nodes import write_report


def create_pipeline() -> Pipeline:
    inputs = [
        "cohort",
        "folds",
        "leaderboards",
        "metrics",
        "params:tasks",
        "params:split",
        "params:report",
    ]
    outputs = ["report", "evidence", "plots", "model_cards"]
    return Pipeline([Node(write_report, inputs, outputs, name="write_report")])
