import json
import multiprocessing
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from trajecta.bundle.store import Manifest, make_bundle
from trajecta.errors import UserError
from trajecta.inference import prediction_log
from trajecta.inference.prediction_log import PredictionLog

BUNDLE = make_bundle(Manifest("risk", "task", {"measures": ["mmse", "adas13"]}, "3"), {})


@pytest.fixture
def log(tmp_path):
    return PredictionLog(tmp_path / "log.jsonl", b"key")


@pytest.fixture
def _outside_a_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in ("TRAJECTA_PREDICTION_LOG", "TRAJECTA_AUDIT_KEY"):
        monkeypatch.delenv(name, raising=False)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_person_gets_an_id_and_a_line_without_their_data(log, cohort):
    ids = log.record(BUNDLE, cohort.histories) + log.record(BUNDLE, cohort.histories)
    logged = lines(log.destination)
    assert [line["id"] for line in logged] == ids
    assert len(set(ids)) == 800
    assert set(logged[0]) == {
        "id",
        "input",
        "time",
        "model",
        "version",
        "digest",
        "key",
        "format_version",
    }
    assert (logged[0]["digest"], logged[0]["version"]) == (BUNDLE.digest, "3")
    assert "SIM" not in log.destination.read_text()


def test_a_hash_is_the_same_alone_in_any_batch_and_with_columns_in_any_order(
    log, cohort, monkeypatch
):
    histories = cohort.histories
    together = log.input_hashes(BUNDLE, histories)
    assert log.input_hashes(BUNDLE, histories.up_to(histories.latest[[7]])) == [together[7]]
    monkeypatch.setattr(prediction_log, "BATCH", 7)
    reordered = histories.with_measures(("adas13", "icv", "mmse"))
    other_nan = np.where(np.isnan(reordered.values), -np.float32("nan"), reordered.values)
    assert log.input_hashes(BUNDLE, replace(reordered, values=other_nan)) == together


def test_a_hash_depends_on_the_key_and_on_that_persons_values(log, cohort):
    histories = cohort.histories.with_measures(("mmse", "adas13"))
    before, values = log.input_hashes(BUNDLE, histories), histories.values.copy()
    values[histories.offsets[5], 0] = 0.5
    after = log.input_hashes(BUNDLE, replace(histories, values=values))
    assert np.flatnonzero(np.array(before) != after).tolist() == [5]
    assert not set(before) & set(PredictionLog(1, b"other").input_hashes(BUNDLE, histories))


@pytest.mark.usefixtures("_outside_a_workspace")
def test_processes_that_start_together_share_a_key_and_never_mix_lines(cohort):
    def serve():
        log = PredictionLog.from_environment()
        for _ in range(5):
            log.record(BUNDLE, cohort.histories)

    workers = [multiprocessing.get_context("fork").Process(target=serve) for _ in range(4)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    logged = lines(Path("state/trajecta/predictions.jsonl"))
    assert len({line["id"] for line in logged}) == 4 * 5 * 400
    assert len({line["input"] for line in logged}) == 400


@pytest.mark.usefixtures("_outside_a_workspace")
def test_with_nowhere_to_write_lines_go_to_a_stream(cohort, monkeypatch, capfd):
    Path("state").write_text("a file, so that no folder can be made here")
    PredictionLog.from_environment().record(BUNDLE, cohort.histories)
    assert len(capfd.readouterr().err.splitlines()) == 400
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", "-")
    PredictionLog.from_environment().record(BUNDLE, cohort.histories)
    assert len(capfd.readouterr().out.splitlines()) == 400
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", "state/log")
    with pytest.raises(UserError, match="cannot be written"):
        PredictionLog.from_environment()


@pytest.mark.usefixtures("_outside_a_workspace")
def test_a_file_that_is_no_log_is_not_added_to(monkeypatch):
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", "visits.csv")
    Path("visits.csv").write_text("subject,age\n")
    with pytest.raises(UserError, match="is not a prediction log"):
        PredictionLog.from_environment()


def test_a_write_that_runs_out_of_room_leaves_no_torn_line(log, cohort, monkeypatch):
    first = log.record(BUNDLE, cohort.histories)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (log.destination.stat().st_size + 5000, limits[1]))
    try:
        with pytest.raises(UserError, match="cannot be written"):
            log.record(BUNDLE, cohort.histories)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [line["id"] for line in lines(log.destination)] == first
    assert not log.is_writable()
    later = time.monotonic() + prediction_log.RETRY_SECONDS
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert log.is_writable()


def test_a_line_that_was_torn_earlier_does_not_spoil_the_next(log, cohort):
    log.destination.write_text('{"id": "torn')
    ids = log.record(BUNDLE, cohort.histories)
    assert [json.loads(line)["id"] for line in log.destination.read_text().splitlines()[1:]] == ids


def test_a_log_that_is_moved_away_is_started_again(log, cohort):
    before = log.record(BUNDLE, cohort.histories)
    rotated = log.destination.rename(f"{log.destination}.1")
    after = log.record(BUNDLE, cohort.histories)
    assert [[own["id"] for own in lines(p)] for p in (rotated, log.destination)] == [before, after]
