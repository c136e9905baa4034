"""A workspace that release 0.1.0 really made, before and after `trajecta upgrade`."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.registry.studies import load_with_mlflow
from tests.serving.servers import serving, subjects
from tests.workspaces import write_visits
from trajecta.installation import TEMPLATE_ROOT
from trajecta.workspace import upgrade
from trajecta.workspace.yaml_files import editing, replace_section

RELEASE = "7ab45c0"
TASK = "mci_to_dementia"
VISITS = "data/01_raw/visits.csv"
SMALL = {
    "parameters.yml": {
        "tasks": {TASK: {"from_stage": "MCI", "to_stage": "Dementia"}},
        "split": {"folds": 2},
        "models": {"last_visit": {"family": "last_visit"}},
    },
    "parameters_report.yml": {
        "report": {"resamples": 200, "imaging_model": {"family": "last_visit"}}
    },
    "parameters_memory.yml": {
        "memory": {"stored": 5, "length": 30, "curve": [], "trials": 2, "methods": ["winner"]}
    },
    "parameters_equivalence.yml": {"equivalence": {"protocol": "devany", "agents": 2}},
}
OWN_STAGE = """
  # Our own export.
  export:
    cmd: cp ${metrics.filepath} data/exported.json
    deps: ["${metrics.filepath}", "${code}/cohort"]
    outs: [data/exported.json]
"""


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A study that the release trained, beside its predictions. Never change it."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=TEMPLATE_ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the repository lacks commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    env = os.environ | {"PYTHONPATH": str(folder / "release/src"), "LOKY_MAX_CPU_COUNT": "1"}
    env["NUMBA_OPT"] = "0"  # compiling the kernels takes longer than running them

    def release(*arguments, cwd):
        command = [sys.executable, "-m", "trajecta", *arguments]
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    study = folder / "study"
    release("init", "study", "--visits", write_visits(folder / "visits.csv"), cwd=folder)
    for name, sections in SMALL.items():
        with editing(study / "conf/base" / name) as document:
            for key, section in sections.items():
                replace_section(document, key, section)
    catalog = study / "conf/base/catalog.yml"
    catalog.write_text(catalog.read_text().replace("report.html", "ours.html # for the board"))
    with (study / "dvc.yaml").open("a") as stages:
        stages.write(OWN_STAGE)
    release("run", cwd=study)
    release("predict", VISITS, "--model", TASK, "--out", folder / "risks.csv", cwd=study)
    shutil.rmtree(folder / "release")  # as when the package is upgraded
    return study


@pytest.fixture
def old(released, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(released, tmp_path / "study", symlinks=True))
    return Path.cwd()


def report(cli, *arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def contents(*folders):
    return {f: f.read_bytes() for name in folders for f in Path(name).rglob("*") if f.is_file()}


def assert_predicts_as_released(cli, released, ref):
    cli("predict", VISITS, "--model", ref, "--out", "risks.csv")
    assert_same_risks(pd.read_csv("risks.csv"), released)


def assert_same_risks(now, released):
    """The release also gave a risk to people who were already diagnosed."""
    then = pd.read_csv(released.parent / "risks.csv")
    assert list(now["subject"]) == list(then["subject"])
    at_risk = ~then["flags"].fillna("").str.contains("diagnosed Dementia")
    assert now["risk"].notna().equals(at_risk)
    assert now["risk"][at_risk].to_numpy() == pytest.approx(
        then["risk"][at_risk].to_numpy(), abs=1e-6
    )


def test_it_lists_predicts_traces_and_verifies_with_no_upgrade(old, released, cli):
    configuration = contents("conf")
    assert len(report(cli, "models", "list")) == 3
    assert_predicts_as_released(cli, released, TASK)
    assert "visits.csv" in report(cli, "audit", "trace", TASK)["raw_files"]
    assert report(cli, "audit", "verify")["ok"]
    assert "trajecta upgrade" in cli("run", status=2).stderr
    assert contents("conf") == configuration


def test_it_serves_with_no_upgrade(old, released, tmp_path):
    expected = pd.read_csv(released.parent / "risks.csv").iloc[0]
    visits = pd.read_csv(VISITS)
    person = subjects(visits[visits["subject"] == expected["subject"]].drop(columns="diagnosis"))
    with serving(tmp_path, "trajecta", "serve", cwd=old) as server:
        (served,) = server.ask("/predict", {"subjects": person})["predictions"]
    assert served["risk"] == pytest.approx(expected["risk"], abs=1e-6)


def test_an_old_version_is_reproduced_or_names_its_release(old, cli):
    (remade,) = report(cli, "audit", "verify", "--reproduce", TASK)["reproduced"]
    assert remade["same"] or "needs Trajecta 0.1.0" in remade["finding"]
    assert remade["same"] or "retrained" in remade["finding"]  # so it did run


def test_after_the_upgrade_it_trains_again_and_its_history_is_whole(old, released, cli):
    head = report(cli, "audit", "verify")["head"]
    kept = contents("data", ".trajecta/artifacts")
    parameters = {file: file.read_text() for file in Path("conf/base").glob("parameters*")}
    assert report(cli, "upgrade")["from"] == 1
    assert kept.items() <= contents("data", ".trajecta").items()
    assert all(file.read_text().startswith(text) for file, text in parameters.items())
    assert "ours.html # for the board" in Path("conf/base/catalog.yml").read_text()
    assert "data/exported.json" in Path("dvc.yaml").read_text()
    assert "${code}" not in Path("dvc.yaml").read_text()
    assert not Path("src").exists()
    assert report(cli, "upgrade")["changed"] == []
    loaded = load_with_mlflow(old, f"models:/{TASK}@champion").predict(pd.read_csv(VISITS))
    assert_same_risks(loaded, released)

    result = report(cli, "run")
    assert {"train@last_visit", "register"} <= set(result["stages"])
    assert result["report"].endswith("ours.html")
    assert report(cli, "audit", "verify", "--head", head)["ok"]
    assert_predicts_as_released(cli, released, f"{TASK}/1")


def test_what_a_later_template_adds_reaches_the_workspace(old, tmp_path, monkeypatch):
    template = tmp_path / "template"
    shutil.copytree(TEMPLATE_ROOT / "conf/base", template / "conf/base")
    for name in ("dvc.yaml", ".gitignore", ".dvcignore"):
        shutil.copy(TEMPLATE_ROOT / name, template)
    additions = {
        "dvc.yaml": "  later: {cmd: kedro run --pipelines later}\n",
        "conf/base/catalog.yml": "later: {type: json.JSONDataset, filepath: data/later.json}\n",
        "conf/base/parameters.yml": "later: {years: 2}\n",
        "conf/base/parameters_latest.yml": "latest: {years: 3}\n",
    }
    for name, text in additions.items():
        with (template / name).open("a") as file:
            file.write(text)
    monkeypatch.setattr(upgrade, "TEMPLATE_ROOT", template)
    upgrade.upgrade_workspace(old)
    for name, text in additions.items():
        found = yaml.safe_load(Path(name).read_text())
        assert yaml.safe_load(text).items() <= found.get("stages", found).items()


def test_a_broken_file_stops_the_upgrade_before_it_changes_anything(old, cli):
    Path("conf/base/parameters_report.yml").write_text("report: [")
    before = contents("conf"), Path("dvc.yaml").read_bytes()
    assert "parameters_report.yml is not valid YAML" in cli("upgrade", status=2).stderr
    assert (contents("conf"), Path("dvc.yaml").read_bytes()) == before
