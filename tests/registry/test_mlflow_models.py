"""Registered versions, through MLflow's own loader and server."""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import httpx
import pandas as pd
import pytest

from tests.processes import free_port, running, wait_until
from tests.registry.studies import TASK, load_with_mlflow, problems, report, stored_folder
from trajecta.errors import UserError
from trajecta.registry.refs import open_model

VISITS = "data/01_raw/visits.csv"
CHAMPION = f"models:/{TASK}@champion"


def command_line(cli, *options):
    rows = report(cli, "predict", VISITS, "--model", TASK, *options)["predictions"]
    return pd.DataFrame(rows).drop(columns="prediction_id")


def test_a_moved_workspace_gives_the_command_lines_risks(registered, cli, monkeypatch):
    expected, visits = command_line(cli, "--years", "1,2"), pd.read_csv(VISITS)
    moved = registered.rename(registered.with_name("moved é"))
    monkeypatch.chdir(moved.parent)
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", "log.jsonl")
    monkeypatch.setenv("TRAJECTA_AUDIT_KEY", "key")
    model = load_with_mlflow(moved, CHAMPION)
    found = model.predict(visits.sample(frac=1, random_state=0), {"years": [1, 2]})
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False)

    example = model.predict(model.input_example)
    assert list(example) == model.metadata.get_output_schema().input_names()
    assert 0 < example["risk"].item() < 1
    assert not set(model.input_example["subject"]) & set(visits["subject"])
    with pytest.raises(Exception, match=r"missing inputs \['mmse'\]"):
        model.predict(visits.rename(columns={"mmse": "MMSE"}))
    assert not registered.exists()


def test_a_version_has_pinned_requirements_and_no_pickle(registered):
    folder = stored_folder().parent
    assert all("==" in line for line in (folder / "requirements.txt").read_text().splitlines())
    starts = {file.read_bytes()[:1] for file in folder.rglob("*") if file.is_file()}
    assert b"\x80" not in starts


def test_mlflows_variable_may_name_the_workspaces_own_registry(registered, cli, monkeypatch):
    monkeypatch.chdir(registered.rename(registered.with_name("moved")))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///.trajecta/mlflow.db")
    assert open_model(TASK).manifest.version == "1"


def test_changes_to_a_stored_model_are_found(registered, cli):
    description = stored_folder().parent / "MLmodel"
    description.write_text(description.read_text() + "\n")
    assert "MLmodel is not as the ledger records it" in problems(cli)
    assert report(cli, "models", "repair", TASK)["mended"] == ["MLflow model"]
    shutil.copytree(stored_folder(number="2"), stored_folder(), dirs_exist_ok=True)
    with pytest.raises(UserError, match="not the one that was registered"):
        load_with_mlflow(registered, CHAMPION)


def test_the_simulators_load(workspace):
    from trajecta.memory.tournament.simulation import RecallExperiment

    settings = open_model("tournament_memory").manifest.lineage["parameters"]
    stored = RecallExperiment.model_validate(settings).sequences()[0]
    memory = load_with_mlflow(workspace, "models:/tournament_memory@champion")
    assert memory.predict(pd.DataFrame({"cue": [stored[:14]]}))["sequence"][0] == stored.tolist()
    agents = load_with_mlflow(workspace, "models:/equivalence_agents/1")
    trial = pd.DataFrame({"sample": ["A1"], "comparisons": [["B1", "B2", "B3"]]})
    assert agents.predict(trial)["probabilities"][0][0] > 0.8  # a relation that was trained
    for model in (memory, agents):
        outputs = model.metadata.get_output_schema().input_names()
        assert list(model.predict(model.input_example)) == outputs


@pytest.mark.integration
def test_mlflow_serves_the_champion(registered, cli, tmp_path, monkeypatch):
    expected, port = command_line(cli), free_port()
    monkeypatch.chdir(registered.rename(registered.with_name("moved")))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///.trajecta/mlflow.db")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    serve = ["models", "serve", "-m", CHAMPION, "--env-manager=local", f"--port={port}"]
    url, visits = f"http://127.0.0.1:{port}", pd.read_csv(VISITS)
    with running([sys.executable, "-m", "mlflow", *serve], tmp_path / "log"):
        wait_until(lambda: httpx.get(f"{url}/ping").is_success)
        as_json = {"dataframe_split": json.loads(visits.to_json(orient="split"))}
        as_csv = {"content": Path(VISITS).read_bytes(), "headers": {"content-type": "text/csv"}}
        for request in ({"json": as_json}, as_csv):
            answer = httpx.post(f"{url}/invocations", timeout=60, **request)
            assert answer.is_success, answer.text
            risks = pd.DataFrame(answer.json()["predictions"])["risk"]
            pd.testing.assert_series_equal(risks, expected["risk"])
