import subprocess
import sys

import pytest

from tests.workspaces import write_visits
from trajecta.cli.main import COMMANDS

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


def test_predict_never_overwrites_its_input(cli, risk_bundle, tmp_path):
    risk_bundle.write(tmp_path / "model")
    visits = write_visits(tmp_path / "visits.csv", people=3)
    before = visits.read_bytes()
    cli("predict", visits, "--model", tmp_path / "model", "--out", visits, status=2)
    assert visits.read_bytes() == before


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
