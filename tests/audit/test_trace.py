import bz2
import gzip
import json
import lzma
import shutil
from hashlib import md5
from pathlib import Path

import pyarrow
import pytest

from tests.registry.studies import LEADERBOARD, TASK, report, run, stored_folder
from tests.workspaces import write_visits
from trajecta.audit import logs
from trajecta.inference.prediction_log import PredictionLog
from trajecta.reading import read_file
from trajecta.registry.refs import open_model

VISITS = Path("data/01_raw/visits.csv")


def predict():
    histories = read_file(VISITS).histories
    ids = PredictionLog.from_environment().record(open_model(TASK), histories)
    return dict(zip(histories.subjects, ids, strict=True))


def test_a_prediction_is_traced_to_its_raw_file_after_the_champion_has_changed(registered, cli):
    subject, prediction = list(predict().items())[1]
    cli("models", "promote", f"{TASK}/2", "--reason", "more folds")
    traced = report(cli, "audit", "trace", prediction, "--input", VISITS)
    assert (traced["model"]["version"], traced["prediction"]["subject"]) == ("1", subject)
    assert traced["raw_files"] == {"visits.csv": md5(VISITS.read_bytes()).hexdigest()}
    assert list(traced["data"]) == ["raw_files", "cohort", "candidates", "leaderboards"]
    assert traced["parameters"]["split"]["folds"] == 2
    assert "+  test_fraction: 0.4" in traced["uncommitted_change"]
    assert [entry["action"] for entry in traced["ledger"]] == ["register", "promote"]
    text = cli("audit", "trace", prediction).stdout
    diagram = cli("audit", "trace", prediction, "--diagram").stdout
    for fact in (prediction, traced["run"], traced["code"]["commit"], *traced["data"].values()):
        assert fact in text
        assert fact in diagram


def test_a_prediction_logged_elsewhere_is_still_traced(registered, cli):
    prediction = next(iter(predict().values()))
    log = Path(".trajecta/predictions.jsonl")
    line = log.read_text().partition("\n")[0]
    log.unlink()
    assert not report(cli, "audit", "trace", prediction)["prediction"]["logged"]
    Path("container.log").write_text(f"starting\nservice-1 | {line}\n")
    traced = report(cli, "audit", "trace", prediction, "--log", "container.log")
    assert traced["prediction"]["time"] == json.loads(line)["time"]


def test_data_is_traced_to_every_model_that_used_it(registered, cli):
    def users(target):
        return [model["version"] for model in report(cli, "audit", "trace", target)["models"]]

    old_file = md5(VISITS.read_bytes()).hexdigest()
    hashes = open_model(TASK).manifest.lineage["data"]
    write_visits(VISITS, seed=5)
    run(registered)
    assert (
        users(old_file) == users(hashes["raw_files"]) == users(hashes["cohort"][:8]) == ["1", "2"]
    )
    assert users(VISITS) == users(VISITS.parent) == ["3"]
    assert users("0" * 32) == []


def test_a_folder_is_traced_to_its_version(registered, cli):
    assert report(cli, "audit", "trace", f"{LEADERBOARD}/last_visit")["model"]["version"] == "2"
    assert "is not a model" in cli("audit", "trace", "no/such-thing", status=2).stderr


def test_the_uncommitted_change_has_new_settings_and_no_stray_files(registered, cli):
    Path("conf/base/extra.txt").write_text("a new setting\n")
    Path("notes.txt").write_text("a patient's name\n")
    index = Path(".git/index").read_bytes()
    run(registered, selection={"blend": []})
    change = report(cli, "audit", "trace", f"{TASK}/3")["uncommitted_change"]
    assert "+a new setting" in change
    assert "patient" not in change
    assert Path(".git/index").read_bytes() == index


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("predictions.jsonl.1", bytes),
        ("predictions.jsonl.txt", lambda text: text.decode().encode("utf-16")),
        ("predictions.jsonl.2.gz", gzip.compress),
        ("predictions.jsonl-20270101.bz2", bz2.compress),
        ("predictions-2027-01-01.jsonl.xz", lzma.compress),
        ("predictions.3.jsonl.zst", lambda text: pyarrow.compress(text, "zstd", asbytes=True)),
    ],
)
def test_a_prediction_is_found_in_a_rotated_log(tmp_path, monkeypatch, name, pack):
    monkeypatch.setattr(logs, "BLOCK", 7)
    lines = "".join(json.dumps({"input": n, "id": f"a-{n}"}) + "\n" for n in range(20))
    (tmp_path / name).write_bytes(pack(lines.encode()))
    (tmp_path / "predictions.jsonl").write_text('{"id": "b-1"}\n')
    for log in (tmp_path / "predictions.jsonl", tmp_path):
        assert [logs.find_prediction(log, f"a-{n}")["input"] for n in range(20)] == [*range(20)]
        assert logs.find_prediction(log, "a-20") is None


def test_a_log_that_cannot_be_read_is_named_unless_another_has_the_line(registered, cli):
    prediction, log = next(iter(predict().values())), Path(".trajecta/predictions.jsonl")
    packed = gzip.compress(log.read_bytes())
    log.unlink()
    Path(f"{log}.1.gz").write_bytes(packed[:30])
    assert "jsonl.1.gz cannot be read" in cli("audit", "trace", prediction, status=2).stderr
    Path(f"{log}.2.gz").write_bytes(packed)
    assert report(cli, "audit", "trace", prediction)["prediction"]["logged"]


def test_a_version_deleted_after_a_withdrawal_is_traced_as_before(registered, cli):
    subject, prediction = list(predict().items())[5]
    cli("models", "promote", f"{TASK}/2", "--reason", "more folds")
    cli("audit", "withdraw", "SIM-1-0000002")
    before = report(cli, "audit", "trace", prediction, "--input", VISITS)
    shutil.rmtree(stored_folder())
    after = report(cli, "audit", "trace", prediction, "--input", VISITS)
    assert after == before | {"model": before["model"] | {"deleted": True}}
    assert after["prediction"]["subject"] == subject
    assert after["run"] in cli("audit", "trace", f"{TASK}/1").stdout
    assert "deleted" in cli("models", "show", f"{TASK}/1").stdout
