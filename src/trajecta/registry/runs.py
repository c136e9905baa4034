"""A pipeline run's record in MLflow: parameters, metrics, data sets, reports and lineage.

Each model that the run made has a child run, with its own parameters and figures.
"""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from trajecta.bundle.store import Bundle
from trajecta.registry.mirror import with_retries
from trajecta.registry.store import Registry

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

CONTENT_TAG = "trajecta.content"
BUNDLE_TAG = "trajecta.bundle."  # then a digest; the value names the bundle's model card
EXPERIMENT_TAG = "trajecta.experiment"
OVERRIDES_TAG = "trajecta.overrides"
PARENT_TAG = "mlflow.parentRunId"
LINEAGE = "lineage.json"
PATCH = "uncommitted.patch"
MAX_KEY_LENGTH, MAX_VALUE_LENGTH = 250, 6000  # MLflow's limits
MAX_METRICS = 1000


@dataclass(frozen=True)
class RunRecord:
    bundles: Mapping[str, Bundle]  # every one that the run made, by `<name>` or `<task>.<model>`
    lineage: dict[str, Any]  # "code", and "data": DVC hashes by data set
    metrics: Mapping[str, Any]  # nested figures, the most important first
    files: Mapping[str, bytes]
    name: str = "trajecta"


def start_run(registry: Registry, record: RunRecord) -> str:
    """Log the record as an MLflow run and return its id. An interrupted run is resumed."""
    digests = {bundle.digest: label for label, bundle in record.bundles.items()}
    content = sha256(json.dumps([digests, record.lineage], sort_keys=True).encode()).hexdigest()
    parameters = {
        label: b.manifest.lineage.get("parameters") for label, b in record.bundles.items()
    }
    with registry.mlflow() as client:
        from mlflow.entities import Dataset, DatasetInput

        run = _find(registry, CONTENT_TAG, content)
        if run is None:
            tags = {CONTENT_TAG: content, "mlflow.source.name": "trajecta run"}
            if commit := record.lineage["code"]["commit"]:
                tags["mlflow.source.git.commit"] = commit
            if experiment := record.lineage.get("experiment"):
                tags[EXPERIMENT_TAG] = experiment["name"][:MAX_KEY_LENGTH]
                tags[OVERRIDES_TAG] = json.dumps(experiment["overrides"])[:MAX_VALUE_LENGTH]
            name = record.name[:MAX_KEY_LENGTH]
            run = client.create_run(registry.experiment.experiment_id, tags=tags, run_name=name)
        run_id: str = run.info.run_id
        if run.info.status == "FINISHED":
            return run_id
        documents = {LINEAGE: record.lineage, "parameters.json": parameters}
        encoded = {name: json.dumps(value, indent=2).encode() for name, value in documents.items()}
        with registry.uploading(run_id) as artifacts:
            for name, data in {**record.files, **encoded}.items():
                (artifacts / name).parent.mkdir(exist_ok=True)
                (artifacts / name).write_bytes(data)
        datasets = [
            DatasetInput(Dataset(name, digest, "dvc", json.dumps({"md5": digest})))
            for name, digest in record.lineage["data"].items()
        ]
        with_retries(client.log_inputs, run_id, datasets)
        tags = {BUNDLE_TAG + digest: label for digest, label in digests.items()}
        _log(client, run, record.metrics, _settings(parameters), tags)
        _log_children(client, run, record.bundles)
    return run_id


def finish_run(registry: Registry, run: str) -> None:
    with registry.mlflow() as client:
        client.set_terminated(run)


def run_that_made(registry: Registry, bundle: Bundle) -> tuple[str, str] | None:
    """The first run that logged this bundle, and the bundle's label there."""
    key = BUNDLE_TAG + bundle.digest
    run = _find(registry, key, "%")
    return run and (run.info.run_id, run.data.tags[key])


def _log_children(client: "MlflowClient", parent: "Run", bundles: Mapping[str, Bundle]) -> None:
    home, tags = parent.info.experiment_id, {PARENT_TAG: parent.info.run_id}
    found = client.search_runs([home], f"tags.`{PARENT_TAG}` = '{parent.info.run_id}'")
    begun = {run.info.run_name: run for run in found}
    for label, bundle in bundles.items():
        run = begun.get(label) or client.create_run(home, tags=tags, run_name=label)
        if run.info.status != "FINISHED":
            settings = _settings({label: bundle.manifest.lineage.get("parameters")})
            _log(client, run, bundle.manifest.metrics, settings, {})
            client.set_terminated(run.info.run_id)


def _log(
    client: "MlflowClient",
    run: "Run",
    metrics: Mapping[str, Any],
    settings: dict[str, str],
    tags: dict[str, str],
) -> None:
    from mlflow.entities import Metric, Param, RunTag

    now = int(time.time() * 1000)
    figures = [
        Metric(key, float(value), now, 0)
        for key, value in dict(flattened(metrics)).items()
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    ][:MAX_METRICS]
    with_retries(
        client.log_batch,
        run.info.run_id,
        metrics=[figure for figure in figures if figure.key not in run.data.metrics],
        params=[Param(key, value) for key, value in settings.items()],
        tags=[RunTag(key, value) for key, value in tags.items()],
        synchronous=True,
    )


def _find(registry: Registry, tag: str, pattern: str) -> Any:
    with registry.mlflow() as client:
        found = client.search_runs(
            [registry.experiment.experiment_id],
            f"tags.`{tag}` LIKE '{pattern}'",
            max_results=1,
            order_by=["attributes.start_time ASC"],
        )
    return found[0] if found else None


def _settings(parameters: Mapping[str, Any]) -> dict[str, str]:
    """Keyed as in the parameter files. A value too long for MLflow points to the full copy."""
    settings = {}
    for label, own in parameters.items():
        for key, value in flattened(own or {}, () if "." in label else (label,)):
            text = value if isinstance(value, str) else json.dumps(value)
            if len(text) > MAX_VALUE_LENGTH:
                text = f"in parameters.json; sha256 {sha256(text.encode()).hexdigest()}"
            settings[key] = text
    return settings


def flattened(nested: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The values in nested mappings, each under its dotted path as MLflow accepts it."""
    if isinstance(nested, Mapping):
        for key, value in nested.items():
            yield from flattened(value, (*path, re.sub(r"[^\w.-]", "_", str(key))))
    else:
        yield ".".join(path)[-MAX_KEY_LENGTH:].strip("."), nested
