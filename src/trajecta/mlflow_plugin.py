"""MLflow's entry point for `trajecta:` locations. MLflow imports this module whenever it starts."""

from typing import Any


def artifact_repository(
    artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
) -> Any:
    """The files of a version in a workspace's own registry, wherever that workspace is now."""
    from mlflow import get_registry_uri
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    from trajecta.registry.mlflow_models import locate_model

    folder = locate_model(artifact_uri, registry_uri or get_registry_uri())
    return get_artifact_repository(folder.as_uri())
