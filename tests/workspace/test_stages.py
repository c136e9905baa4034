"""A stage depends on all the code and libraries that it runs, and on no other family's."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import grimp
import pytest
import yaml

from tests.workspaces import pretend_installed
from trajecta.installation import PACKAGE, TEMPLATE_ROOT
from trajecta.pipeline_registry import create_stages
from trajecta.pipelines.fingerprint.nodes import entry_points
from trajecta.workspace.configuration import read_configuration
from trajecta.workspace.fingerprints import ImportGraph

DOWNSTREAM = {"evaluate", "report", "register"}


@pytest.fixture(scope="module")
def entries():
    """Of the default workspace, with one more model whose family the workspace keeps."""
    configuration = read_configuration(TEMPLATE_ROOT)
    models = configuration["parameters"]["models"]
    models["own"] = {"family": "mine"}
    stages = create_stages(TEMPLATE_ROOT, configuration)
    del stages["snapshot"]
    return entry_points(stages, models, configuration["catalog"], [])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A copy of the package, beside a workspace's own family."""
    folder = tmp_path_factory.mktemp("code")
    shutil.copytree(PACKAGE, folder / "trajecta", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "families").mkdir()
    (folder / "families/mine.py").write_text("def fit():\n    from . import helper\n")
    (folder / "families/helper.py").write_text("import bed_reader\n")
    return folder


def fingerprints(root, entries):
    graph = ImportGraph(root, root / "trajecta")
    return {stage: graph.fingerprint(own) for stage, own in entries.items()}


@pytest.fixture(scope="module")
def before(root, entries):
    return fingerprints(root, entries)


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("trajecta/models/cnn.py", {"train_cnn", *DOWNSTREAM}),
        ("trajecta/models/deep/loop.py", {"train_cnn", "train_autoencoder", *DOWNSTREAM}),
        ("families/helper.py", {"train_own", *DOWNSTREAM}),
        ("trajecta/report/templates/report.css", {"report"}),
        ("trajecta/reading/formats/paquid.yml", {"cohort"}),
        ("trajecta/memory/equivalence/protocols/devany.yml", {"equivalence"}),
        ("trajecta/serving/service.py", set()),
    ],
)
def test_an_edit_changes_the_stages_that_use_the_file(root, entries, before, file, stages):
    original = (root / file).read_bytes()
    (root / file).write_bytes(original + b"\n")
    after = fingerprints(root, entries)
    (root / file).write_bytes(original)
    assert {stage for stage in after if after[stage] != before[stage]} == stages


def test_the_digest_does_not_depend_on_where_the_code_is(root, entries, before):
    assert ImportGraph(root).fingerprint(entries["report"]) == before["report"]


def test_a_stage_lists_the_libraries_that_it_uses(before):
    def users(library):
        return {stage for stage, found in before.items() if library in found["libraries"]}

    assert users("torch") == {"train_cnn", "train_autoencoder", *DOWNSTREAM}
    assert "train_ensemble" in users("scikit_learn")
    assert not {"memory", "equivalence"} & users("scikit_learn")
    assert users("llvmlite") == users("numba")  # which requires it
    assert "train_own" in users("bed_reader")
    assert not users("mlflow") | users("pytest")


def test_every_module_that_grimp_finds_is_in_the_digest(root, entries):
    imports = grimp.build_graph("trajecta", exclude_type_checking_imports=True, cache_dir=None)
    graph = ImportGraph(root)
    for own in entries.values():
        upstream = set().union(*map(imports.find_upstream_modules, own & imports.modules))
        reached = set(graph.reach(own)[0].values())
        assert upstream
        assert {graph.source_of(module) for module in upstream} <= reached


def test_each_stage_of_dvc_depends_on_its_own_fingerprint():
    stages = yaml.safe_load((TEMPLATE_ROOT / "dvc.yaml").read_text())["stages"]
    del stages["fingerprint"], stages["snapshot"]  # which run every time
    for stage in (stage.get("do", stage) for stage in stages.values()):
        assert f"${{fingerprints.filepath}}/{stage['cmd'].split()[-1]}.json" in stage["deps"]


def dvc(*arguments, first_on_path):
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(first_on_path), str(PACKAGE.parent)]),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        **{
            f"GIT_{role}_{part}": "test"
            for role in ("AUTHOR", "COMMITTER")
            for part in ("NAME", "EMAIL")
        },
    }
    command = [sys.executable, "-m", "dvc", *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_plain_dvc_sees_a_new_scikit_learn(workspace, tmp_path):
    site = pretend_installed(tmp_path, "scikit_learn", "1.99", "sklearn")
    assert "Running stage 'memory'" not in dvc("repro", "memory", first_on_path=site)
    stale = set(json.loads(dvc("status", "--json", first_on_path=site)))
    assert "train@ensemble" in stale
    assert not {"memory", "equivalence"} & stale


def test_an_experiment_in_a_copy_of_gits_files_sees_an_edit(workspace, tmp_path):
    subprocess.run(["git", "add", "dvc.lock", "conf"], check=True)
    shutil.copytree(PACKAGE, tmp_path / "site/trajecta")
    with Path(tmp_path, "site/trajecta/reading/formats/paquid.yml").open("a") as mapping:
        mapping.write("\n")
    said = dvc("exp", "run", "--temp", "cohort", "memory", first_on_path=tmp_path / "site")
    assert "Running stage 'cohort'" in said
    assert "Running stage 'memory'" not in said
