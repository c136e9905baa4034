"""A study that uses every way of extending Trajecta, from a wheel and outside the checkout."""

import json
import os
import sqlite3
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from io import StringIO
from pathlib import Path

import httpx
import pandas as pd
import pytest

from tests.processes import free_port, running, wait_until
from tests.registry.studies import TASK, TASKS, contents_of
from tests.serving.servers import subjects
from tests.workspaces import set_parameters, write_visits
from trajecta.bundle.store import read_bundle
from trajecta.installation import TEMPLATE_ROOT
from trajecta.registry.runs import EXPERIMENT_TAG, OVERRIDES_TAG
from trajecta.registry.store import Registry

pytestmark = pytest.mark.integration

ENTRY = "\nclinic: {type: pandas.SQLTableDataset, table_name: visits, credentials: db}\n"
BOOSTED = {
    "family": "classifier",
    "class": "sklearn.ensemble.HistGradientBoostingClassifier",
    "parameters": {"max_depth": 2, "max_iter": 5},
}
DEPTH = "models.boosted.parameters.max_depth"


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The wheel's package, in an environment that borrows every other package from this one."""
    call(sys.executable, "-m", "build", "-w", "--no-isolation", "-o", tmp_path, TEMPLATE_ROOT)
    venv.create(home := tmp_path / "environment", symlinks=True)
    (site,) = home.glob("lib/python*/site-packages")
    # A folder named in a .pth file has its own .pth files ignored, and with them the checkout.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("PYTHONPATH", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)
    python = home / "bin/python"
    call(python, "-m", "pip", "install", "--no-index", "--no-deps", "-I", *tmp_path.glob("*.whl"))
    for name in ("kedro", "dvc"):
        (home / "bin" / name).write_text(f'#!/bin/sh\nexec "{python}" -m {name} "$@"\n')
        (home / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.chdir(tmp_path)
    assert str(site) in call("python", "-c", "import trajecta; print(trajecta.__file__)")
    return site / "trajecta"


def source_of(package):
    return {name: own for name, own in contents_of(package).items() if "__pycache__" not in name}


def test_the_winner_of_two_queued_experiments_is_promoted_and_served(installed, monkeypatch):
    before, visits = source_of(installed), pd.read_csv(write_visits(Path("visits.csv")))
    with closing(sqlite3.connect("clinic.db")) as database:
        visits.to_sql("visits", database, index=False)
    call("trajecta", "init", "study")
    monkeypatch.chdir("study")
    for name in ("memory", "equivalence"):
        Path(f"conf/base/parameters_{name}.yml").unlink()
    with Path("conf/base/catalog.yml").open("a") as catalog:
        catalog.write(ENTRY)
    Path("conf/local/credentials.yml").write_text("db: {con: 'sqlite:///../clinic.db'}")
    set_parameters(
        Path(),
        cohort={
            "sources": [{"visits": "catalog:clinic"}],
            "derived": {"share": "hippocampus / icv"},
        },
        tasks=TASKS,
        split={"folds": 2},
        models={"boosted": BOOSTED},
        report={"resamples": 200, "imaging_model": {"family": "last_visit"}},
    )
    assert list(json.loads(call("trajecta", "run", "--json"))["registrations"]) == [TASK]
    call("git", "config", "user.name", "Test")
    call("git", "config", "user.email", "test@example.org")
    call("git", "add", "--all")
    call("git", "commit", "--message=First model")
    head = Registry().read().head

    for depth in (1, 3):
        override = f"conf/base/parameters.yml:{DEPTH}={depth}"
        call("dvc", "exp", "run", "--queue", f"--name=depth-{depth}", "-S", override)
    call("dvc", "exp", "run", "--run-all")
    table = pd.read_csv(StringIO(call("dvc", "exp", "show", "--csv")), index_col="Experiment")
    scores = table.loc[["depth-1", "depth-3"], f"{TASK}.cv_brier"]
    assert scores.nunique() == 2, call("dvc", "queue", "logs", "depth-1")
    assert len(table.filter(regex=f"^{TASK}").columns) == 3
    assert Registry().read().head == head
    runs = {run.data.tags.get(EXPERIMENT_TAG): run for run in Registry().runs()}
    for depth in (1, 3):
        run = runs[f"depth-{depth}"]
        assert json.loads(run.data.tags[OVERRIDES_TAG]) == {DEPTH: depth}
        assert run.data.metrics[f"{TASK}.cv.brier"] == pytest.approx(scores[f"depth-{depth}"])

    call("dvc", "exp", "apply", winner := scores.idxmin())
    assert json.loads(call("trajecta", "run", "--json"))["stages"] == ["register"]
    reason = "--reason", f"{winner} won"
    call("trajecta", "models", "promote", f"{TASK}/2", *reason)
    call("trajecta", "models", "export", TASK, "../champion")
    manifest = read_bundle(Path("../champion")).manifest
    assert manifest.metrics["cv"]["brier"] == pytest.approx(scores.min())
    assert "share" in manifest.contract["derived"]
    assert manifest.lineage["data"]["snapshots"] in Path("dvc.lock").read_text()

    rows = json.loads(call("trajecta", "predict", "../visits.csv", "--model", TASK, "--json"))
    expected, port = next(row for row in rows["predictions"] if row["risk"]), free_port()
    person = subjects(visits[visits["subject"] == expected["subject"]])
    with running(["trajecta", "serve", f"--port={port}"], Path("../service.log")):
        wait_until(lambda: httpx.get(f"http://127.0.0.1:{port}/readyz").is_success)
        answer = httpx.post(f"http://127.0.0.1:{port}/predict", json={"subjects": person}).json()
    assert answer["model"]["version"] == "2"
    assert answer["predictions"][0]["risk"] == pytest.approx(expected["risk"], abs=1e-6)
    assert source_of(installed) == before
