import os
import shutil
from pathlib import Path

import pytest

from tests.registry.studies import (
    TASK,
    change_one_byte,
    disk_full,
    edited,
    memory,
    mlflow_client,
    predict,
    problems,
    read_only,
    report,
    run,
    sql,
    stored_folder,
)  # fmt: skip
from tests.workspaces import write_visits
from trajecta.bundle.store import make_bundle, read_bundle
from trajecta.registry.data import open_data
from trajecta.registry.refs import open_model

VISITS = Path("data/01_raw/visits.csv")


def test_an_untouched_workspace_passes_and_keeps_its_head(registered, cli):
    found = report(cli, "audit", "verify")
    assert (found["problems"], found["notes"], found["versions"]) == ([], [], 4)
    cli("models", "promote", "memory/2", "--reason", "larger")
    assert "Ledger head: 5:" in cli("audit", "verify", "--head", found["head"]).stdout


@pytest.mark.parametrize("file", ["last_visit.onnx", "manifest.json"])
def test_a_changed_byte_of_a_bundle_is_named_and_never_served(registered, cli, file):
    change_one_byte(stored_folder() / file)
    found = problems(cli)
    assert f"{TASK}/1" in found
    assert file in found
    cli("predict", VISITS, "--model", TASK, status=2)


def test_a_bundle_rewritten_with_a_matching_manifest_is_caught(registered, cli):
    bundle = read_bundle(stored_folder("memory"))
    make_bundle(bundle.manifest, {"links.bin": b"other"}).write(stored_folder("memory"))
    assert "not the one that the ledger records" in problems(cli)


def test_a_changed_card_or_patch_is_named(registered, cli):
    change_one_byte(stored_folder().with_suffix(".md"))
    change_one_byte(stored_folder().parents[2] / "uncommitted.patch")
    found = problems(cli)
    assert ".md is not as" in found
    assert "uncommitted.patch" in found


@pytest.mark.parametrize("path", [VISITS, Path("data/03_primary/cohort/visits.parquet")])
def test_a_changed_byte_of_data_is_named_even_with_its_time_kept(registered, cli, path):
    before = path.stat()
    change_one_byte(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert problems(cli) == f"{path} has changed since it was last versioned."


def test_a_changed_byte_in_the_cache_is_named(registered, cli):
    with open_data(registered) as data:
        change_one_byte(data.cached(data.hash_now(VISITS)))
    assert "visits.csv of raw_files" in problems(cli)


def test_an_altered_entry_is_named_and_nothing_is_served(registered, cli):
    sql("UPDATE params SET value = replace(value, 'made by', 'made bx') WHERE key = '00000003'")
    assert "entry 3 has been altered" in problems(cli)
    assert "entry 3" in cli("models", "show", TASK, status=2).stderr


@pytest.mark.parametrize("number", [2, 4])
def test_a_dropped_entry_is_named(registered, cli, number):
    sql("DELETE FROM params WHERE key = ?", f"{number:08}")
    assert f"entry {number} is missing" in problems(cli)


def test_a_ledger_cut_back_with_care_is_caught_by_the_kept_head(registered, cli):
    cli("models", "promote", "memory/2", "--reason", "larger")
    head = report(cli, "audit", "verify")["head"]
    sql("DELETE FROM params WHERE key = '00000005'")
    sql("UPDATE tags SET value = '3' WHERE key = 'trajecta.settled'")
    assert "no longer starts with head 5:" in problems(cli, "--head", head)


def test_an_alias_moved_in_mlflow_is_named_and_not_followed(registered, cli):
    mlflow_client().set_registered_model_alias(TASK, "champion", "2")
    assert f"{TASK}@champion was moved" in problems(cli)
    assert open_model(TASK).manifest.version == "1"


def test_versions_added_or_deleted_in_mlflow_are_named(registered, cli):
    mlflow_client().create_model_version(TASK, "s3://bucket/model")
    mlflow_client().delete_model_version("memory", "2")
    found = problems(cli)
    assert f"{TASK}/3 is in MLflow" in found
    assert "memory/2 is in the ledger" in found


def test_a_model_is_reproduced_after_its_settings_and_data_have_moved_on(registered, cli):
    write_visits(VISITS, seed=5)
    run(registered, split={"folds": 2, "salt": "other"})
    (remade,) = report(cli, "audit", "verify", "--reproduce", TASK)["reproduced"]
    assert (remade["model"], remade["same"]) == (f"{TASK}/1", True)
    assert not list(Path(".trajecta").glob("reproducing-*"))


def test_a_model_that_its_lineage_does_not_explain_is_not_reproduced(registered, cli):
    lineage = open_model(f"{TASK}/2").manifest.lineage
    lineage["code"]["uncommitted"] = None  # a patch does not travel with a folder
    folder = edited(intercept=0.01, lineage=lineage)
    cli("models", "promote", folder, "--reason", "x", "--override", "comparison")
    assert "predictions at" in problems(cli, "--reproduce", TASK)


def test_an_empty_ledger_fails_beside_any_sign_of_earlier_work(registered, cli):
    predict(cli)
    Path(".trajecta/mlflow.db").unlink()
    found = problems(cli)
    assert "runs that the registry does not know" in found
    assert f"predictions by {TASK}/1" in found
    assert "holds trained models" in found
    assert not Path(".trajecta/mlflow.db").exists()
    shutil.rmtree(".trajecta")
    shutil.rmtree("data/07_model_output")
    assert "ledger is empty" in cli("audit", "verify").stdout


def test_an_older_database_beside_newer_artifacts_fails(registered, cli):
    older = Path(".trajecta/mlflow.db").read_bytes()
    made = run(registered, memory(3))["memory"]
    Path(".trajecta/mlflow.db").write_bytes(older)
    assert made["run"] in problems(cli)


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_ruined_database_counts_as_altered(registered, cli, content):
    Path(".trajecta/mlflow.db").write_bytes(content)
    assert "mlflow.db is damaged" in problems(cli)


def test_an_auditor_can_ask_everything_of_a_read_only_copy(registered, cli, tmp_path, monkeypatch):
    prediction = predict(cli)
    cli("audit", "withdraw", "SIM-1-0000002")
    sql("UPDATE tags SET value = '3' WHERE key = 'trajecta.settled'")  # as after a kill
    next(Path("data").glob("*.key")).unlink()
    copy = shutil.copytree(registered, tmp_path / "copy", symlinks=True)
    shutil.rmtree(copy / ".dvc/tmp")  # as in a clone or a restored backup
    monkeypatch.chdir(copy)
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", "-")  # click's test runner has no real stderr
    with read_only(copy):
        assert report(cli, "audit", "verify")["versions"] == 4
        assert report(cli, "audit", "trace", prediction, "--input", VISITS)["prediction"]["subject"]
        assert report(cli, "audit", "trace", VISITS)["models"]
        assert report(cli, "audit", "subject", "SIM-1-0000002")["withdrawn"]
        assert len(report(cli, "models", "list")) == 4
        assert report(cli, "models", "show", TASK)["version"] == "1"
        assert report(cli, "models", "history", TASK)["champion"] == "1"
        cli("models", "export", "memory", tmp_path / "exported")
        cli("backup", tmp_path / "copy.zip")
        refusal = cli("models", "promote", "memory/2", "--reason", "x", status=2).stderr
        assert "readonly" in refusal
    change_one_byte(stored_folder() / "manifest.json")
    with read_only(copy):
        assert f"{TASK}/1" in problems(cli)


def test_a_full_disk_is_a_refusal_that_leaves_the_records_whole(registered, cli):
    head = report(cli, "audit", "verify")["head"]
    with disk_full(beyond=10):
        cli("models", "promote", "memory/2", "--reason", "x", status=2)
        cli("audit", "withdraw", "SIM-1-0000002", status=2)
        cli("audit", "verify", status=2)
        assert len(report(cli, "models", "list")) == 4
    assert report(cli, "audit", "verify")["head"] == head
    cli("audit", "withdraw", "SIM-1-0000002")
