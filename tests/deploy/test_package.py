import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest
import yaml

from tests.processes import free_port, running, wait_until
from tests.workspaces import trajecta
from trajecta.bundle.store import make_bundle, read_bundle
from trajecta.errors import UserError
from trajecta.installation import PACKAGE, source_digest
from trajecta.serving.model_store import CONTENTS
from trajecta.serving.package import write_package

ROOT = Path(__file__).parents[2]
TASK = "mci_to_dementia"


@pytest.fixture(autouse=True)
def _own_bento_store(tmp_path, monkeypatch):
    monkeypatch.setenv("BENTOML_HOME", str(tmp_path / "bentoml"))


@pytest.fixture
def ref(risk_bundle, tmp_path):
    """`ref(name="other")` is a bundle folder, with those changes to its manifest."""

    def write(**changes):
        bundle = make_bundle(replace(risk_bundle.manifest, **changes), risk_bundle.files)
        bundle.write(tmp_path / bundle.digest)
        return str(tmp_path / bundle.digest)

    return write


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_a_workspaces_champions_are_packaged_without_its_patients(workspace, cli):
    result = json.loads(trajecta("package", "--json", cwd=workspace).stdout)
    digests = {model["name"]: model["digest"] for model in result["models"]}
    assert len(digests) == 3
    shown = cli("predict", "data/01_raw/visits.csv", "--model", TASK, "--json").stdout
    assert digests[TASK] == json.loads(shown)["model"]["digest"]

    context, bento = Path(result["context"]), Path(result["bento"]["path"])
    bundles = (context / "bundles").iterdir()
    assert {path.name: read_bundle(path).digest for path in bundles} == digests
    tags = [model["tag"] for model in yaml.safe_load((bento / "bento.yaml").read_text())["models"]]
    assert set(tags) == {f"{name}:1-{digest[:12]}" for name, digest in digests.items()}
    for name, _, number in (tag.partition(":") for tag in tags):
        stored = Path(os.environ["BENTOML_HOME"], "models", name, number, "bundle")
        assert read_bundle(stored).digest == digests[name]
    assert not (bento / "src/bundles").exists()
    subject = json.loads(shown)["predictions"][0]["subject"].encode()
    for name, content in (files(context) | files(bento)).items():
        assert not {"data", ".trajecta", "cache", "local"} & set(name.parts)
        assert subject not in content
    assert source_digest(context / "src/trajecta") == source_digest(PACKAGE)
    assert f"numpy=={version('numpy')}" in (bento / "env/python/requirements.txt").read_text()


def test_bentoml_serves_the_bento_with_its_bundles(ref, risk_bundle, tmp_path, monkeypatch):
    result = json.loads(trajecta("package", "--model", ref(), "--json", cwd=tmp_path).stdout)
    monkeypatch.delenv("TRAJECTA_BUNDLES", raising=False)
    port = free_port()
    command = [sys.executable, "-m", "bentoml", "serve", result["bento"]["tag"]]
    with running([*command, "--host=127.0.0.1", f"--port={port}"], tmp_path / "log", cwd=tmp_path):
        wait_until(lambda: httpx.get(f"http://127.0.0.1:{port}/readyz").is_success)
        person = {"subject": "s", "visits": [{"age": 75, "mmse": 26}]}
        answer = httpx.post(f"http://127.0.0.1:{port}/predict", json={"subjects": [person]}).json()
    assert answer["model"]["digest"] == risk_bundle.digest


def test_the_bentofile_builds_in_a_checkout_and_takes_only_code(tmp_path):
    subprocess.run([sys.executable, "-m", "bentoml", "build"], check=True, cwd=ROOT)
    (source,) = tmp_path.glob("bentoml/bentos/trajecta/*/src")
    assert {path.name for path in source.iterdir()} == {"bentofile.yaml", "trajecta"}


def test_a_model_with_training_rows_needs_consent(ref, tmp_path):
    with pytest.raises(UserError, match="--allow-training-rows"):
        write_package([ref(holds_rows=True)], tmp_path / "out/package", allow_rows=False)
    assert not list((tmp_path / "out").iterdir())
    assert write_package([ref(holds_rows=True)], tmp_path / "out/package", allow_rows=True)


def test_a_package_is_replaced_whole_or_not_at_all(ref, tmp_path):
    out = tmp_path / "package"
    write_package([ref(name="old")], out, allow_rows=False)
    before = files(out)
    with pytest.raises(UserError, match="Two of the models are named"):
        write_package([ref(), ref(version="2")], out, allow_rows=False)
    with pytest.raises(UserError, match="A name has only"):
        write_package([ref(name="../outside")], out, allow_rows=False)
    assert files(out) == before
    write_package([ref()], out, allow_rows=False)
    assert [path.name for path in (out / "bundles").iterdir()] == [TASK]


def test_a_folder_with_other_files_is_left_alone(ref, tmp_path, cli):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").touch()
    before = ref(), files(tmp_path)
    assert (
        "holds other files"
        in cli("package", "--model", ref(), "--out", tmp_path / "mine", status=2).output
    )
    assert (ref(), files(tmp_path)) == before


@pytest.mark.parametrize("format_version", [1, 2])
def test_what_a_user_adds_to_a_package_is_never_deleted(ref, tmp_path, format_version):
    out = tmp_path / "package"

    def write_old():
        models = write_package([ref(name="old")], out, allow_rows=False)
        if format_version == 1:
            (out / CONTENTS).write_text(json.dumps({"format_version": 1, "models": models}))

    write_old()
    write_old()
    mine = [out / ".git/HEAD", out / "src/trajecta/mine.py"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
        os.utime(path, (time.time() + 1,) * 2)
    with pytest.raises(UserError, match="holds other files"):
        write_package([ref()], out, allow_rows=False)
    write_package([ref()], out, allow_rows=False, force=True)
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert [path.name for path in (out / "bundles").iterdir()] == [TASK]


def test_packaging_twice_needs_no_force_and_force_spares_a_users_readme(ref, tmp_path, cli):
    for _ in range(2):
        cli("package", "--model", ref(), "--out", tmp_path / "package")
    project = tmp_path / "project"
    project.mkdir()
    (project / "README.md").write_text("mine")
    cli("package", "--model", ref(), "--out", project, "--force", status=2)
    assert files(project) == {Path("README.md"): b"mine"}
