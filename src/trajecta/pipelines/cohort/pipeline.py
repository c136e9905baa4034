from kedro.pipeline import Node, Pipeline

from trajecta.pipelines.cohort.nodes import assemble_cohort


def create_pipeline() -> Pipeline:
    inputs = ["raw_files", "snapshots", "params:cohort"]
    return Pipeline([Node(assemble_cohort, inputs, "cohort", name="assemble_cohort")])
