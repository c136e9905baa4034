"""The registry in MLflow: the ledger, and the files of each version.

Ledger entries are the parameters of one MLflow run. MLflow lets a parameter be written once and
never changed, so of two writers who both append entry N, on any machines, exactly one succeeds.
That write commits a change. The aliases follow it, and whoever comes next finishes them if the
writer was killed.
"""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from trajecta.errors import UserError
from trajecta.locations import find_workspace
from trajecta.registry.code import author
from trajecta.registry.embedded import EXPERIMENT, LEDGER_TAG, SETTLED_TAG, Embedded
from trajecta.registry.embedded import STATE as STATE
from trajecta.registry.ledger import Entry, Event, Ledger, key_of
from trajecta.registry.mirror import all_pages, mirror, with_retries

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import DatasetInput, Experiment, Run

CLIENT_LIBRARIES = ("mlflow", "requests", "sqlalchemy", "sqlite3", "boto3", "botocore")


class Registry:
    """The registry at MLFLOW_TRACKING_URI or, without that or with `local`, the workspace's own."""

    def __init__(self, workspace: Path | None = None, local: bool = False) -> None:
        self._workspace = workspace
        self._server = "" if local else os.environ.get("MLFLOW_TRACKING_URI", "")
        if named := Embedded.at(self._server):  # as it is set for MLflow's own tools
            with suppress(UserError):
                if named.folder == self.workspace / STATE:
                    self._server = ""
        self.embedded = None if self._server else Embedded(self.workspace / STATE)

    @cached_property
    def workspace(self) -> Path:
        return (self._workspace or find_workspace()).resolve()

    @contextmanager
    def mlflow(self) -> Iterator["MlflowClient"]:
        """Yield MLflow's client. A failure of the database or the server becomes a UserError."""
        try:
            yield self._client
        except Exception as error:
            if type(error).__module__.partition(".")[0] not in CLIENT_LIBRARIES:
                raise
            where = self.embedded.database if self.embedded else "MLFLOW_TRACKING_URI"
            cause = re.sub(r"://[^/\s]*@", "://", str(error))  # a URI may hold a password
            cause = cause.partition("\n[SQL:")[0]
            raise UserError(f"The registry at {where} failed: {cause}") from None

    @contextmanager
    def snapshot(self) -> Iterator["Registry"]:
        """Yield this registry on a scratch copy of its database. A server is yielded as it is."""
        if not self.embedded:
            yield self
            return
        with tempfile.TemporaryDirectory() as scratch:
            copy = Registry(self.workspace, local=True)
            copy.embedded = self.embedded.copy_database(Path(scratch))
            yield copy

    def read(self) -> Ledger:
        """The ledger as it is now, with its hash chain checked."""
        return Ledger.parse(*self._texts())

    def read_and_settle(self) -> Ledger:
        """Like `settle`, but a registry that cannot be written is only read."""
        ledger = self.read()
        with suppress(UserError):
            ledger = self.settle()
        return ledger

    def append(self, decide: Callable[[Ledger], Event | None]) -> Event | None:
        """Record the event, if any, that `decide` returns for the present ledger.

        If another writer gets in first, `decide` is called again.
        """
        who = author(self._workspace)
        while event := decide(ledger := self.read()):
            if self._commit(ledger.following(event, who)):
                break
        try:
            self.settle()
        except UserError as error:
            raise UserError(f"{error}\nThe change itself is recorded, and in force.") from None
        return event

    def settle(self) -> Ledger:
        """Bring MLflow's aliases and tags up to date with the ledger, and return the ledger."""
        texts, settled = self._texts()
        ledger = Ledger.parse(texts, settled)
        while settled < len(ledger.entries):
            with self.mlflow() as client:
                mirror(client, ledger, ledger.entries[settled:])
                # A slower writer may have overwritten a later entry's alias, so it looks again.
                settled, ledger = len(ledger.entries), self.read()
                if settled == len(ledger.entries):
                    with_retries(
                        client.set_tag, self.experiment.tags[LEDGER_TAG], SETTLED_TAG, settled
                    )
        return ledger

    @contextmanager
    def fetched(self, run: str, path: str) -> Iterator[Path]:
        """Yield a local path to a run's file or folder. It does not exist if the run lacks it."""
        if self.embedded:
            yield self.embedded.artifact(run, path)
            return
        with tempfile.TemporaryDirectory() as scratch:
            with self.mlflow() as client:
                from mlflow.store.artifact.artifact_repository_registry import (
                    get_artifact_repository,
                )

                # The client's own methods look the run and its logged models up at every step.
                root = client.get_run(run).info.artifact_uri
                files = get_artifact_repository(root, tracking_uri=self._server)
                listed = files.list_artifacts(path.rpartition("/")[0] or None)
                if any(found.path == path for found in listed):
                    files.download_artifacts(path, scratch)
            yield Path(scratch, path)

    @contextmanager
    def uploading(self, run: str) -> Iterator[Path]:
        """Yield an empty folder, whose contents are then added to the run's artifacts."""
        if self.embedded:
            with self.embedded.uploading(run) as folder:
                yield folder
            return
        with tempfile.TemporaryDirectory() as scratch, self.mlflow() as client:
            yield Path(scratch)
            client.log_artifacts(run, scratch)

    def runs(self) -> list["Run"]:
        """Every run and child run, newest first, including any that was deleted in MLflow."""
        with self.mlflow() as client:
            from mlflow.entities import ViewType

            if not (found := self._find_experiment()):
                return []
            return all_pages(client.search_runs, [found.experiment_id], "", ViewType.ALL)

    @cached_property
    def experiment(self) -> "Experiment":
        """The experiment that holds pipeline runs, made along with the ledger on first use."""
        with self.mlflow() as client:
            if not (found := self._find_experiment()):
                home = self._ensure_experiment(f"{EXPERIMENT}-ledger", {})
                note = {"mlflow.note.content": "The audit ledger of Trajecta. Never delete it."}
                run = client.create_run(
                    home.experiment_id, run_name="ledger", tags=note
                ).info.run_id
                client.set_terminated(run)
                found = self._ensure_experiment(EXPERIMENT, {LEDGER_TAG: run})
                if found.tags.get(LEDGER_TAG) != run:
                    client.delete_run(run)  # names are unique, so another writer's ledger won
        return found

    @cached_property
    def _client(self) -> "MlflowClient":
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # the default waits minutes
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        # A pooled connection would go on writing to a database that was moved or replaced.
        os.environ.setdefault("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")
        from mlflow import MlflowClient

        for library in ("mlflow", "alembic"):
            logging.getLogger(library).setLevel(logging.WARNING)
        uri = self.embedded.prepare() if self.embedded else self._server
        return MlflowClient(uri, uri)

    def _find_experiment(self) -> "Experiment | None":
        found = self._client.get_experiment_by_name(EXPERIMENT)
        if found and LEDGER_TAG not in found.tags:
            raise UserError(
                f"The MLflow experiment {EXPERIMENT!r} has no {LEDGER_TAG} tag. Restore the tag "
                "or, if Trajecta did not make the experiment, rename it."
            )
        return found

    def _ensure_experiment(self, name: str, tags: dict[str, str]) -> "Experiment":
        from mlflow.exceptions import MlflowException

        try:
            location = self.embedded.artifacts.as_uri() if self.embedded else None
            return self._client.get_experiment(self._client.create_experiment(name, location, tags))
        except MlflowException:
            if found := self._client.get_experiment_by_name(name):
                return found
            raise

    def _texts(self) -> tuple[dict[str, str], int]:
        if self.embedded:
            return self.embedded.read_ledger()
        with self.mlflow() as client:
            if not (experiment := self._find_experiment()):
                return {}, 0
            data = client.get_run(experiment.tags[LEDGER_TAG]).data
        return data.params, int(data.tags.get(SETTLED_TAG, 0))

    def _commit(self, entry: Entry) -> bool:
        with self.mlflow() as client:
            from mlflow.exceptions import MlflowException

            run, key = self.experiment.tags[LEDGER_TAG], key_of(entry.number)
            try:
                client.log_param(run, key, entry.text, synchronous=True)
            except MlflowException:
                if not (stored := self._texts()[0].get(key)):
                    raise
                return stored == entry.text
        return True


def inputs_of(run: "Run") -> list["DatasetInput"]:
    """The data sets that a run logged, each with its name and DVC hash."""
    return run.inputs.dataset_inputs if run.inputs else []


def find_registry() -> Registry | None:
    """The registry at hand, or None outside a workspace when no server is set."""
    try:
        return Registry()
    except UserError:
        return None
