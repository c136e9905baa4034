import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from kedro.io import DataCatalog, MemoryDataset
from kedro.runner import ThreadRunner

from tests.registry.studies import (
    LEADERBOARD,
    SPLIT,
    TASK,
    TASKS,
    memory,
    mlflow_client,
    report,
    run,
    sql,
    train,
)  # fmt: skip
from trajecta.bundle.store import make_bundle, read_bundle
from trajecta.errors import UserError
from trajecta.pipelines.register import create_pipeline
from trajecta.pipelines.register.nodes import register_models
from trajecta.registry.refs import champions, open_model
from trajecta.registry.runs import PARENT_TAG
from trajecta.registry.store import Registry
from trajecta.workspace.staleness import outdate_stages


def pipeline_runs():
    return [run for run in Registry().runs() if PARENT_TAG not in run.data.tags]


def test_the_first_version_is_champion_and_a_later_one_challenger(registered, cli):
    assert champions() == {TASK: "1", "memory": "1"}
    aliases = mlflow_client().get_registered_model(TASK).aliases
    assert {alias: int(number) for alias, number in aliases.items()} == {
        "champion": 1,
        "challenger": 2,
    }
    refs = {TASK: "1", f"{TASK}@champion": "1", f"{TASK}@challenger": "2", f"{TASK}/2": "2"}
    assert {ref: open_model(ref).manifest.version for ref in refs} == refs
    assert f"{TASK}  2        challenger" in cli("models", "list").stdout
    assert f"Registered as `{TASK}/2`" in cli("models", "show", f"{TASK}/2").stdout


def test_an_unchanged_bundle_gets_no_new_version(registered):
    head = Registry().read().head
    subprocess.run(
        ["git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qam", "Tune"], check=True
    )
    again = run(registered, memory(2))[TASK]
    assert (again["version"], again["alias"]) == ("2", "challenger")
    assert f"trajecta models promote {TASK}/2 --reason" in again["summary"]
    assert Registry().read().head == head


def test_going_back_to_earlier_settings_nominates_their_version(registered):
    assert run(registered, memory(3))["memory"]["version"] == "3"
    assert run(registered, memory(2))["memory"]["version"] == "2"
    assert open_model("memory@challenger").manifest.version == "2"


def test_a_version_carries_the_commit_the_hashes_the_parameters_and_the_metrics(registered):
    manifest, client = open_model(TASK).manifest, mlflow_client()
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    (raw,) = yaml.safe_load(Path("data/01_raw.dvc").read_text())["outs"]
    version = client.get_model_version(TASK, "1")
    assert manifest.lineage["code"]["commit"] == version.tags["git.commit"] == commit
    assert manifest.lineage["data"]["raw_files"] == version.tags["dvc.raw_files"] == raw["md5"]
    assert manifest.lineage["code"]["packages"]["pytest"] == pytest.__version__
    logged = client.get_run(version.run_id).data
    assert logged.params["split.folds"] == "2"
    assert logged.metrics[f"{TASK}.cv.brier"] == manifest.metrics["cv"]["brier"]
    assert len(logged.metrics) == 4
    assert logged.tags["mlflow.runName"] == f"{TASK}: last_visit at {commit[:9]} with changes"
    own = [run for run in Registry().runs() if run.data.tags.get(PARENT_TAG) == version.run_id]
    children = {run.info.run_name: run.data for run in own}
    assert set(children) == {f"{TASK}.last_visit", "memory"}
    assert children[f"{TASK}.last_visit"].metrics["test.auc"] == manifest.metrics["test"]["auc"]


def test_a_thousand_feature_names_under_the_thread_runner_make_one_complete_run(registered):
    names = [f"left_hemisphere_region_{number}_thickness" for number in range(1000)]
    wide = memory(5)
    wide = make_bundle(
        replace(wide.manifest, lineage={"parameters": {"measures": names}}), wide.files
    )
    other = make_bundle(replace(wide.manifest, name="other"), wide.files)
    pipeline, before = (
        create_pipeline(["memory", "other"]),
        {run.info.run_id for run in pipeline_runs()},
    )
    inputs = zip(pipeline.nodes[0].inputs, [*train(registered), wide, other], strict=True)
    ThreadRunner().run(pipeline, DataCatalog({k: MemoryDataset(v, "assign") for k, v in inputs}))
    (new,) = (run for run in pipeline_runs() if run.info.run_id not in before)
    assert new.info.status == "FINISHED"
    assert new.data.params["memory.measures"].startswith("in parameters.json")
    saved = Path(mlflow_client().download_artifacts(new.info.run_id, "parameters.json"))
    assert json.loads(saved.read_text())["memory"]["measures"] == names


def test_a_retrospective_model_never_becomes_champion(registered, cli):
    made = run(registered, tasks={"as_published": TASKS[TASK] | {"design": "retrospective"}})
    assert made["as_published"]["alias"] == "challenger"
    assert "cannot be promoted" in made["as_published"]["summary"]
    assert "as_published" not in champions()
    refusal = cli("models", "promote", "as_published/1", "--reason", "x", status=2).stderr
    assert "design failed" in refusal
    assert "--override" not in refusal


def test_results_of_another_cohort_are_not_registered(registered):
    stale = train(registered, split=SPLIT | {"seed": 1})
    train(registered, cohort={"simulator": {"people": 300, "snps": 0}})
    with pytest.raises(UserError, match="cohort has changed"):
        register_models(*stale)


@pytest.mark.parametrize("name", ["renamed", "a b%20c?d#é"])
def test_a_moved_workspace_lists_serves_traces_and_registers(registered, cli, monkeypatch, name):
    mlflow_client()
    moved = registered.rename(registered.with_name(name))
    monkeypatch.chdir(moved)
    assert len(report(cli, "models", "list")) == 4
    assert open_model(TASK).manifest.version == "1"
    assert "visits.csv" in report(cli, "audit", "trace", TASK)["raw_files"]
    assert run(moved, memory(3))["memory"]["version"] == "3"
    assert report(cli, "audit", "verify")["ok"]
    assert all(uri.startswith(moved.as_uri()) for (uri,) in sql("SELECT artifact_uri FROM runs"))
    assert list(moved.parent.iterdir()) == [moved]


def test_a_registry_that_lacks_the_models_makes_the_register_stage_rerun(registered):
    record = Path("data/08_reporting/registrations.json")
    record.parent.mkdir()
    record.write_text(json.dumps(run(registered)))
    outdate_stages(registered)
    assert record.exists()
    shutil.rmtree(".trajecta")
    outdate_stages(registered)
    assert not record.exists()


def test_opening_a_model_imports_nothing_heavy(registered):
    code = (
        "import sys; from trajecta.registry.refs import champions, open_model;"
        f"open_model({TASK!r}), open_model('{LEADERBOARD}/last_visit'), champions();"
        "print({'mlflow', 'dvc', 'pydantic', 'pandas', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_export_is_the_registered_bundle(registered, cli):
    cli("models", "export", TASK, "out")
    assert read_bundle(Path("out")).digest == open_model(TASK).digest
    assert "even with --force" in cli("models", "export", TASK, "conf", status=2).stderr


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("mci_to_dementa", f"Did you mean '{TASK}'"),
        (f"{TASK}/9", "has no version 9"),
        (f"{TASK}@champ", "Did you mean 'champion'"),
        ("./nowhere", "not a bundle"),
    ],
)
def test_a_wrong_ref_says_why(registered, cli, ref, message):
    assert message in cli("models", "show", ref, status=2).stderr
