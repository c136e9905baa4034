import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock
from hypothesis import settings

import trajecta  # noqa: F401  (switches telemetry off before any test imports the stack)

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("TRAJECTA_REFERENCE_DATA")
    if not folder:
        pytest.skip("TRAJECTA_REFERENCE_DATA does not point at the public reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cohort():
    """400 simulated people."""
    from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort

    return simulate_cohort(SimulatorSettings(people=400, seed=1, snps=40))


@pytest.fixture(scope="session")
def study(cohort):
    from trajecta.cohort.tasks import STANDARD_TASKS
    from trajecta.training.study import SplitSettings, Study

    name = "mci_to_dementia"
    return Study(name, STANDARD_TASKS[name], cohort, SplitSettings(folds=2))


@pytest.fixture(scope="session")
def candidates(study):
    """`last_visit` and a small `ensemble`, cross-validated and exported."""
    from tests.training.fitting import train

    return {
        "last_visit": train(study, "last_visit"),
        "ensemble": train(study, "ensemble", trees=20),
    }


@pytest.fixture(scope="session")
def forecaster(study):
    from trajecta.training.forecasting import fit_forecaster

    return fit_forecaster(study.cohort, study.split)


@pytest.fixture(scope="session")
def leaderboard(study, candidates, forecaster):
    from trajecta.training.leaderboard import SelectionSettings, rank

    return rank(study, candidates, SelectionSettings(), forecaster)


@pytest.fixture(scope="session")
def risk_bundle(leaderboard):
    return leaderboard.entries["ensemble"].bundle


@pytest.fixture(scope="session")
def trained_workspace(tmp_path_factory):
    """A workspace after `init` and `run`, made once for all test workers. Never change it."""
    from tests.workspaces import build_workspace

    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with FileLock(shared / "trained.lock"):
        if not (shared / "trained").exists():
            build_workspace(shared / "building").rename(shared / "trained")
    return shared / "trained"


@pytest.fixture
def workspace(trained_workspace, tmp_path, monkeypatch):
    """A private copy of the trained workspace, as the current folder."""
    copy = shutil.copytree(trained_workspace, tmp_path / "study", symlinks=True)
    monkeypatch.chdir(copy)
    return copy


@pytest.fixture
def cli():
    """`cli("models", "list")` runs the command in this process and checks its exit status."""
    from trajecta.cli.main import main

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, [str(part) for part in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
