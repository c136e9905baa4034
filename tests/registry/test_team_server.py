"""The same registry behind a real MLflow server, shared by two workspaces."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.registry.studies import TASK, memory, report, run
from trajecta.registry.promotion import promote
from trajecta.registry.refs import champions, open_model
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import sync_withdrawals


@pytest.fixture
def server(tmp_path, monkeypatch):
    """MLflow's own application, in one process: `mlflow server` would import it all twice."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # uvicorn leaves this unset on a socket that it is given, and each answer then waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        uri = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = {
            "_MLFLOW_SERVER_FILE_STORE": f"sqlite:///{tmp_path}/server.db",
            "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
            "_MLFLOW_SERVER_ARTIFACT_DESTINATION": str(tmp_path / "artifacts"),
            "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",  # otherwise it fetches a list of language models
        }
        command = ["-m", "uvicorn", "mlflow.server.fastapi_app:app", "--log-level", "warning"]
        with subprocess.Popen(
            [sys.executable, *command, "--fd", str(listener.fileno())],
            env=os.environ | settings, pass_fds=[listener.fileno()], cwd=tmp_path,
        ) as process:  # fmt: skip
            try:
                httpx.get(f"{uri}/api/2.0/mlflow/experiments/get?experiment_id=0", timeout=300)
                monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
                yield uri
            finally:
                process.terminate()


def test_two_workspaces_share_one_ledger(server, fresh_copy, cli, monkeypatch, tmp_path):
    ours, theirs = fresh_copy("ours"), fresh_copy("theirs")
    for workspace, size in ((ours, 1), (theirs, 2), (ours, 3)):
        shutil.rmtree(workspace / ".trajecta", ignore_errors=True)
        run(workspace, memory(size))
    with ThreadPoolExecutor() as pool:
        racing = [
            pool.submit(promote, Registry(workspace), f"memory/{number}", "race")
            for workspace, number in ((ours, 2), (theirs, 3))
        ]
    assert {job.result().details["replaced"] for job in racing} in ({"1", "2"}, {"1", "3"})

    cli("audit", "withdraw", "SIM-1-0000002")
    assert sync_withdrawals(ours) == sync_withdrawals(theirs) != []
    assert report(cli, "audit", "verify")["versions"] == 4
    head, listed = (
        report(cli, "backup", tmp_path / "team.zip")["head"],
        report(cli, "models", "list"),
    )
    monkeypatch.chdir(tmp_path)  # a service needs no workspace
    assert open_model("memory").manifest.version == champions()["memory"] != "1"
    assert "Registered as" in report(cli, "models", "show", TASK)["card"]

    # The server is lost, and the backup takes its place.
    cli("restore", "team.zip", "restored")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.chdir("restored")
    assert report(cli, "audit", "verify")["head"] == head
    assert report(cli, "models", "list") == listed
    assert run(Path.cwd(), memory(4))["memory"]["version"] == "4"
    assert report(cli, "audit", "verify")["ok"]


def test_a_server_that_is_down_is_named_without_its_password(cli, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        message = cli("models", "list", status=2).stderr
    assert "MLFLOW_TRACKING_URI" in message
    assert "secret" not in message
