import os
import shutil

import pytest
from filelock import FileLock

from tests.registry.studies import SPLIT, make_workspace, memory, run


@pytest.fixture(autouse=True)
def _embedded_registry(monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "TRAJECTA_PREDICTION_LOG", "TRAJECTA_AUDIT_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def two_versions(tmp_path_factory):
    """Version 1 of the task and of a memory are champions, and version 2 challengers."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    # Once for every worker, and for every package that imports this fixture.
    with FileLock(shared / "two_versions.lock"), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        if not (shared / "two_versions").exists():
            folder = make_workspace(tmp_path_factory.mktemp("registry") / "study")
            run(folder, memory(1))
            run(folder, memory(2), split=SPLIT | {"folds": 3})
            folder.rename(shared / "two_versions")
    return shared / "two_versions"


@pytest.fixture
def fresh_copy(two_versions, tmp_path, monkeypatch):
    def copy(name):
        folder = shutil.copytree(two_versions, tmp_path / name, symlinks=True)
        monkeypatch.chdir(folder)
        return folder

    return copy


@pytest.fixture
def registered(fresh_copy):
    return fresh_copy("study")
