"""dvc.yaml against the code: a stage depends on what it runs, and on no other stage's nodes."""

from pathlib import Path

import grimp
import pytest
import yaml

ROOT = Path(__file__).parents[2]
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
# Declarations and plumbing, on which no result depends.
INERT = {"arrays", "errors", "options", "parallel", "cluster", "installation", "workspace"}


def code_of(stage, family=""):
    deps = STAGES[stage].get("do", STAGES[stage])["deps"]
    paths = (dep.replace("${item.family}", family) for dep in deps if dep.startswith("${code}"))
    return [ROOT / path.replace("${code}", "src/trajecta") for path in paths]


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("trajecta", exclude_type_checking_imports=True, cache_dir=None)


@pytest.mark.parametrize(
    ("stage", "family"),
    [(stage, "") for stage in STAGES if stage not in ("train", "register")]
    + [
        ("train", f)
        for f in ("last_visit", "ensemble", "published", "cnn", "autoencoder", "snapshot")
    ],
)
def test_a_stage_depends_on_all_the_code_that_shapes_its_result(stage, family, imports):
    entries = [f"trajecta.pipelines.{stage}.nodes", *[f"trajecta.models.{family}"] * bool(family)]
    modules = set(entries).union(*map(imports.find_upstream_modules, entries))
    files = {
        ROOT / "src" / f"{module.replace('.', '/')}.py"
        for module in modules
        if module.split(".")[-1] not in INERT and not module.startswith("trajecta.registry")
    }
    watched = code_of(stage, family)
    assert all(path.exists() for path in watched)
    assert not {f for f in files if f.exists() and not any(map(f.is_relative_to, watched))}


@pytest.mark.parametrize("stage", STAGES)
def test_a_nodes_code_concerns_its_own_stage_alone(stage):
    nodes = ROOT / "src/trajecta/pipelines" / stage / "nodes.py"
    assert [name for name in STAGES if any(map(nodes.is_relative_to, code_of(name)))] == [stage]
