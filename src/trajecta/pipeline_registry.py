"""The project's pipelines. dvc.yaml runs each as one stage."""

from pathlib import Path
from typing import Any

from kedro.pipeline import Pipeline
from kedro.pipeline.pipeline import CircularDependencyError, OutputNotUniqueError

from trajecta.errors import UserError
from trajecta.locations import PIPELINES, find_workspace
from trajecta.pipelines import (
    cohort,
    equivalence,
    evaluate,
    fingerprint,
    forecast,
    memory,
    outcomes,
    register,
    report,
    snapshot,
    train,
)
from trajecta.pipelines.hooks import CONFIGURATIONS
from trajecta.pipelines.own import own_pipelines
from trajecta.workspace.configuration import check_parameters, read_configuration
from trajecta.workspace.snapshots import catalog_sources


def register_pipelines() -> dict[str, Pipeline]:
    workspace = find_workspace().resolve()
    configuration = CONFIGURATIONS.get(workspace) or read_configuration(workspace)
    try:
        stages = create_stages(workspace, configuration)
        # A set, as a node that makes a source is in two pipelines.
        whole = Pipeline({node for stage in stages.values() for node in stage.nodes})
    except (CircularDependencyError, OutputNotUniqueError) as error:
        raise UserError(f"The nodes in {PIPELINES}/ do not fit the others: {error}") from None
    tracked = {name: own for name, own in stages.items() if name != "snapshot"}  # it always runs
    return stages | {"fingerprint": fingerprint.create_pipeline(tracked), "__default__": whole}


def create_stages(workspace: Path, configuration: dict[str, Any]) -> dict[str, Pipeline]:
    """Trajecta's pipelines for this configuration, and then the workspace's own."""
    parameters = configuration["parameters"]
    check_parameters(workspace, parameters)
    models = list(parameters["models"])
    simulators = {
        name: package.create_pipeline()
        for name, package in {"memory": memory, "equivalence": equivalence}.items()
        if name in parameters
    }
    stages = {
        "cohort": cohort.create_pipeline(),
        "outcomes": outcomes.create_pipeline(),
        **{f"train_{model}": train.create_pipeline(model) for model in models},
        "forecast": forecast.create_pipeline(),
        "evaluate": evaluate.create_pipeline(models),
        "report": report.create_pipeline(),
        **simulators,
        "register": register.create_pipeline(list(simulators)),
    }
    own = own_pipelines(workspace, taken={*stages, "snapshot", "fingerprint"})
    sources = catalog_sources(parameters["cohort"])
    first = snapshot.create_pipeline(sources, configuration["catalog"], Pipeline(own.values()))
    return {"snapshot": first} | stages | own
