"""The project's pipelines. dvc.yaml runs each as one stage."""

from kedro.pipeline import Pipeline

from trajecta.locations import find_workspace
from trajecta.pipelines import (
    cohort,
    equivalence,
    evaluate,
    fingerprint,
    memory,
    outcomes,
    register,
    report,
    train,
)
from trajecta.workspace.configuration import model_names


def register_pipelines() -> dict[str, Pipeline]:
    models = model_names(find_workspace())
    pipelines = {
        "cohort": cohort.create_pipeline(),
        "outcomes": outcomes.create_pipeline(),
        **{f"train_{model}": train.create_pipeline(model) for model in models},
        "evaluate": evaluate.create_pipeline(models),
        "report": report.create_pipeline(),
        "memory": memory.create_pipeline(),
        "equivalence": equivalence.create_pipeline(),
        "register": register.create_pipeline(),
    }
    return pipelines | {
        "fingerprint": fingerprint.create_pipeline(pipelines),
        "__default__": Pipeline(pipelines.values()),
    }
