"""A pipeline run's record in MLflow: parameters, metrics, data sets, reports and lineage."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from trajecta.bundle.store import Bundle
from trajecta.registry.mirror import with_retries
from trajecta.registry.store import Registry

CONTENT_TAG = "trajecta.content"
BUNDLE_TAG = "trajecta.bundle."  # then a digest; the value names the bundle's model card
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


def start_run(registry: Registry, record: RunRecord) -> str:
    """Log the record as an MLflow run and return its id. An interrupted run is resumed."""
    digests = {bundle.digest: label for label, bundle in record.bundles.items()}
    content = sha256(json.dumps([digests, record.lineage], sort_keys=True).encode()).hexdigest()
    parameters = {
        label: b.manifest.lineage.get("parameters") for label, b in record.bundles.items()
    }
    with registry.mlflow() as client:
        from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

        run = _find(registry, CONTENT_TAG, content)
        if run is None:
            tags = {CONTENT_TAG: content, "mlflow.source.name": "trajecta run"}
            if commit := record.lineage["code"]["commit"]:
                tags["mlflow.source.git.commit"] = commit
            run = client.create_run(registry.experiment.experiment_id, tags=tags)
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
        now = int(time.time() * 1000)
        figures = [
            Metric(key, float(value), now, 0)
            for key, value in dict(_flattened(record.metrics)).items()
            if isinstance(value, int | float)
            and not isinstance(value, bool)
            and math.isfinite(value)
        ][:MAX_METRICS]
        with_retries(
            client.log_batch,
            run_id,
            metrics=[figure for figure in figures if figure.key not in run.data.metrics],
            params=[Param(key, value) for key, value in _settings(parameters).items()],
            tags=[RunTag(BUNDLE_TAG + digest, label) for digest, label in digests.items()],
            synchronous=True,
        )
    return run_id


def finish_run(registry: Registry, run: str) -> None:
    with registry.mlflow() as client:
        client.set_terminated(run)


def run_that_made(registry: Registry, bundle: Bundle) -> tuple[str, str] | None:
    """The first run that logged this bundle, and the bundle's label there."""
    key = BUNDLE_TAG + bundle.digest
    run = _find(registry, key, "%")
    return run and (run.info.run_id, run.data.tags[key])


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
        for key, value in _flattened(own or {}, () if "." in label else (label,)):
            text = value if isinstance(value, str) else json.dumps(value)
            if len(text) > MAX_VALUE_LENGTH:
                text = f"in parameters.json; sha256 {sha256(text.encode()).hexdigest()}"
            settings[key] = text
    return settings


def _flattened(nested: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(nested, Mapping):
        for key, value in nested.items():
            yield from _flattened(value, (*path, re.sub(r"[^\w.-]", "_", str(key))))
    else:
        yield ".".join(path)[-MAX_KEY_LENGTH:].strip("."), nested
