"""Visits from the catalog, a workspace's own nodes, and runs with overrides."""

import json
import sqlite3
import subprocess
from contextlib import closing
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest

from tests.registry.studies import TASK, contents_of, report
from tests.workspace.test_run import KEDRO
from tests.workspaces import set_parameters
from trajecta.cohort.storage import load_cohort
from trajecta.errors import UserError
from trajecta.pipelines.cohort.nodes import assemble_cohort
from trajecta.pipelines.snapshot.nodes import take_snapshots
from trajecta.registry.refs import open_model
from trajecta.registry.store import Registry
from trajecta.workspace import run
from trajecta.workspace.credentials import dataset_failure

PASSWORD = "hunter2-s3cret"
ENTRY = "\nclinic: {type: pandas.SQLQueryDataset, sql: SELECT * FROM visits, credentials: db}\n"
OWN = """
from kedro.pipeline import Node, Pipeline

def create_pipeline():
    keep = lambda visits, settings: visits[visits["age"] < settings["below"]]
    return Pipeline([Node(keep, ["clinic", "params:younger"], "younger_visits")])
"""


@pytest.fixture
def clinic(workspace):
    """The workspace's visits, moved to SQLite."""
    with closing(sqlite3.connect("../clinic.db")) as database:
        pd.read_csv("data/01_raw/visits.csv").to_sql("visits", database, index=False)
    with Path("conf/base/catalog.yml").open("a") as catalog:
        catalog.write(ENTRY)
    Path("conf/local/credentials.yml").write_text("db: {con: 'sqlite:///../clinic.db'}")
    set_parameters(workspace, cohort={"sources": [{"visits": "catalog:clinic"}]})
    return workspace


def test_a_table_is_read_through_an_own_node_hashed_and_reproduced_without_its_database(
    clinic, cli
):
    before = load_cohort(Path("data/03_primary/cohort")).visits
    Path("pipelines").mkdir()
    Path("pipelines/younger.py").write_text(OWN)
    Path("conf/base/parameters_younger.yml").write_text("younger: {below: 90}")
    Path("conf/base/credentials.yml").write_text(f"other: {{password: {PASSWORD}}}")
    cohort = {"sources": [{"visits": "catalog:younger_visits"}]}
    set_parameters(clinic, cohort=cohort, models={"last_visit": {"family": "last_visit"}})
    assert "cohort" in report(cli, "run")["stages"]
    ages = load_cohort(Path("data/03_primary/cohort")).visits["age"]
    assert list(ages) == list(before["age"][before["age"] < 90]) != list(before["age"])
    assert report(cli, "run")["stages"] == []
    assert (
        open_model(f"{TASK}/2").manifest.lineage["data"]["snapshots"]
        in Path("dvc.lock").read_text()
    )
    assert "pipelines/younger.py" in json.dumps(report(cli, "audit", "trace", f"{TASK}/2"))
    for content in contents_of(Path(".trajecta")).values():
        assert PASSWORD.encode() not in content
        assert b"clinic.db" not in content

    for name in ("../clinic.db", "conf/local/credentials.yml"):
        Path(name).unlink()
    assert report(cli, "audit", "verify", "--reproduce", f"{TASK}/2")["reproduced"][0]["same"]


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("conf/local/credentials.yml", "", "clinic needs the credentials db"),
        ("conf/local/credentials.yml", f"db: {{con: [{PASSWORD}", "is not valid YAML"),
        (
            "conf/local/credentials.yml",
            f"db: {{con: 'sqlite:////no/{PASSWORD}'}}",
            "unable to open",
        ),
        ("conf/local/credentials.yml", f"db: {{con: 'sqlite://a:{PASSWORD}@/x'}}", "SQLite URL"),
        (
            "conf/base/catalog_more.yml",
            f"more: {{type: pandas.SQLTableDataset, credentials: {{con: {PASSWORD}}}}}",
            "more holds credentials",
        ),
        ("pipelines/report.py", OWN, "name of one of Trajecta's pipelines"),
        ("pipelines/helper.py", "", "pipelines/helper gave no pipeline"),
    ],
)
def test_a_mistake_is_named_without_the_password(clinic, cli, file, text, cause):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(text)
    message = cli("run", status=2).output
    assert cause in message
    assert PASSWORD not in message


def test_the_sources_can_be_read_as_they_are_now_without_a_run(clinic, tmp_path):
    run.take_snapshots(clinic, tmp_path / "now")
    expected = pd.read_csv("data/01_raw/visits.csv")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "now/clinic.parquet"), expected)
    assert not any(Path("data/01_snapshots").iterdir())


def test_no_part_of_a_password_is_left_in_a_drivers_message():
    credentials = {"db": {"con": "postgresql://anna:p%21ss@w0rd@db/x"}, "s3": {"secret": "AKIA77"}}
    said = dataset_failure(Exception("no host w0rd@db; p!ss@w0rd; key AKIA77"), credentials)
    assert str(said) == "no host ***@db; ***; key ***"


def test_a_snapshot_keeps_mixed_columns_gaps_and_a_named_index():
    table = pd.DataFrame({"tau": [1.5, "<200", None]}, pd.Index(["007", "7", "8"], name="subject"))
    kept = pd.read_parquet(BytesIO(take_snapshots({"lab": table})["lab.parquet"]))
    assert kept.fillna("gap").to_numpy().tolist() == [["007", "1.5"], ["7", "<200"], ["8", "gap"]]
    with pytest.raises(UserError, match="two columns named tau"):
        take_snapshots({"lab": pd.concat([table, table], axis=1)})
    with pytest.raises(UserError, match="gives a dict, not a table"):
        take_snapshots({"lab": {}})


def test_kedro_overrides_make_an_experiment_that_registers_nothing(workspace, cli):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qam", "Small"])
    head = Registry().read().head
    overrides = "models.second.family=last_visit,selection.allow_training_rows=true"
    command = [KEDRO, "run", "--pipelines=train_second,evaluate,register", "--params", overrides]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert Registry().read().head == head
    runs = {run.info.run_name: run for run in Registry().runs()}
    assert f"{TASK}.second" in runs
    tracked = runs["models.second.family=last_visit, selection.allow_training_rows=True"]
    lineage = Registry().embedded.artifact(tracked.info.run_id, "lineage.json").read_text()
    assert json.loads(lineage)["experiment"]["overrides"] == {
        "models.second.family": "last_visit",
        "selection.allow_training_rows": True,
    }
    assert report(cli, "run")["registrations"][TASK]["version"] == "1"


def test_a_queued_experiment_leaves_out_someone_who_withdrew_after_it_was_queued(
    workspace, cli, tmp_path, monkeypatch
):
    copy = tmp_path / "queued"
    subprocess.run(["git", "clone", "-q", workspace, copy], check=True)
    person = pd.read_csv("data/01_raw/visits.csv")["subject"][0]
    cli("audit", "withdraw", person, "--reason", "asked")
    head = Registry().read().head
    monkeypatch.chdir(copy)
    monkeypatch.setenv("DVC_EXP_NAME", "later")
    monkeypatch.setenv("DVC_ROOT", str(workspace))
    sources = {"sources": [{"visits": "visits.csv"}]}
    cohort = assemble_cohort(workspace / "data/01_raw", Path(), sources)
    assert len(cohort.histories.subjects) == 299
    assert person not in cohort.histories.subjects
    assert Registry(workspace).read().head == head
