import shutil

import pytest

from tests.registry.studies import SPLIT, make_workspace, memory, run


@pytest.fixture(autouse=True)
def _embedded_registry(monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "TRAJECTA_PREDICTION_LOG", "TRAJECTA_AUDIT_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def two_versions(tmp_path_factory):
    """Version 1 of the task and of a memory are champions, and version 2 challengers."""
    folder = make_workspace(tmp_path_factory.mktemp("registry") / "study")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        run(folder, memory(1))
        run(folder, memory(2), split=SPLIT | {"folds": 3})
    return folder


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
