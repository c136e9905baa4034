"""Copying a team server's registry into a workspace's own, with the same ledger, runs and files."""

from pathlib import Path
from typing import TYPE_CHECKING

from trajecta.registry.embedded import LEDGER_TAG
from trajecta.registry.ledger import Ledger, key_of
from trajecta.registry.mirror import TRAINED_TAG
from trajecta.registry.mlflow_models import model_path
from trajecta.registry.store import Registry, inputs_of

if TYPE_CHECKING:
    from mlflow.entities import Run


def copy_from_server(server: Registry, workspace: Path) -> Ledger:
    """Build `workspace`/.trajecta, which must not exist yet, and return the ledger copied."""
    from mlflow.entities import Param

    ledger = server.read()  # first: whatever an entry names was stored before the entry
    copy = Registry(workspace, local=True)
    assert copy.embedded
    for run in server.runs():
        _copy_run(server, run, copy)
    with copy.mlflow() as client:
        for name, model in ledger.models.items():
            client.create_registered_model(name)
            # MLflow hands out the numbers in order, so one that the ledger skips is used up.
            for number in map(str, range(1, max(map(int, model.versions)) + 1)):
                if version := model.versions.get(number):
                    source = copy.embedded.model_uri(version.run, model_path(version.path))
                    tags = {TRAINED_TAG: version.trained}
                    client.create_model_version(name, source, version.run, tags)
                else:
                    client.create_model_version(name, copy.embedded.artifacts.as_uri())
                    client.delete_model_version(name, number)
        entries = [Param(key_of(entry.number), entry.text) for entry in ledger.entries]
        client.log_batch(copy.experiment.tags[LEDGER_TAG], params=entries, synchronous=True)
    return copy.settle()


def _copy_run(server: Registry, run: "Run", copy: Registry) -> None:
    from mlflow.entities import Metric, Param

    assert copy.embedded
    name, info = run.info.run_id, run.info
    with copy.mlflow() as client:
        made = client.create_run(copy.experiment.experiment_id, info.start_time, run.data.tags)
        # The ledger and the bundles name the run by its id, which MLflow lets no client choose.
        ids = made.info.run_id, name
        copy.embedded.execute("UPDATE tags SET run_uuid = ?2 WHERE run_uuid = ?1", *ids)
        copy.embedded.execute(
            "UPDATE runs SET run_uuid = ?2, artifact_uri = replace(artifact_uri, ?1, ?2) "
            "WHERE run_uuid = ?1",
            *ids,
        )
        metrics = [
            Metric(key, value, info.start_time, 0) for key, value in run.data.metrics.items()
        ]
        parameters = [Param(key, value) for key, value in run.data.params.items()]
        client.log_batch(name, metrics, parameters, synchronous=True)
        client.log_inputs(name, inputs_of(run))
        client.set_terminated(name, info.status, info.end_time)
    folder = copy.embedded.artifact(name, "")
    folder.mkdir(parents=True)
    with server.mlflow() as client:
        for found in client.list_artifacts(name):
            client.download_artifacts(name, found.path, str(folder))
