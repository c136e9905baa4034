import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.workspaces import write_visits
from trajecta.cli.main import COMMANDS, main

TRAINING = {"torch", "sklearn", "statsmodels", "kedro", "dvc", "mlflow", "numba", "onnx", "scipy"}


def imported_by(*arguments, cwd):
    command = [sys.executable, "-X", "importtime", "-m", "trajecta", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy(tmp_path):
    heavy = TRAINING | {"numpy", "pandas", "pydantic", "onnxruntime", "bentoml", "matplotlib"}
    assert not imported_by("--help", cwd=tmp_path) & heavy


def test_predicting_from_a_folder_imports_no_training_library(risk_bundle, tmp_path):
    risk_bundle.write(tmp_path / "model")
    visits = write_visits(tmp_path / "visits.csv", people=3)
    imported = imported_by("predict", visits, "--model", tmp_path / "model", cwd=tmp_path)
    assert "onnxruntime" in imported
    assert not imported & TRAINING


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert "Usage:" in cli(command, "--help").output


def full_database():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("pragma max_page_count = 1")
        database.execute("create table runs (id)")


def full_file():
    Path("/dev/full").write_text("more")


@pytest.mark.parametrize("fail", [full_file, full_database])
def test_a_full_disk_is_a_message_however_a_library_wraps_it(cli, monkeypatch, fail):
    def wrapping(**_):
        try:
            fail()
        except Exception as error:
            raise RuntimeError("A library's own error") from error

    monkeypatch.setattr(main.get_command(None, "run"), "callback", wrapping)
    assert "The disk is full" in cli("run", status=2).output


def test_a_full_disk_under_standard_output_is_a_message():
    command = [sys.executable, "-m", "trajecta", "equivalence", "protocols"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr


def test_telemetry_is_off_before_any_library_loads():
    check = (
        "import trajecta, dvc.analytics, mlflow.telemetry.utils, bentoml._internal.utils.analytics."
        "usage_stats as bento, kedro_telemetry.plugin as kedro\n"
        "assert not dvc.analytics.is_enabled()\n"
        "assert mlflow.telemetry.utils.is_telemetry_disabled()\n"
        "assert bento.do_not_track()\n"
        "assert kedro._check_for_telemetry_consent(None) is False"
    )
    assert subprocess.run([sys.executable, "-c", check], env={}).returncode == 0
