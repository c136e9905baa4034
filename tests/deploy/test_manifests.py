"""The deployment files, against their validators and against one another."""

import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
RESOURCES = {
    f"{resource['kind']}/{resource['metadata']['name']}": resource
    for path in sorted(ROOT.glob("deploy/kubernetes/*.yaml"))
    for resource in yaml.safe_load_all(path.read_bytes())
}


def of_kind(kind):
    return [name for name in RESOURCES if name.startswith(f"{kind}/")]


@pytest.mark.parametrize("name", RESOURCES)
def test_kubernetes_accepts_it(name):
    assert kubernetes_validate.validate(RESOURCES[name], "1.37", strict=True) == "1.37"


@pytest.mark.parametrize("name", of_kind("Deployment"))
def test_a_pod_is_restrained_limited_and_probed(name):
    pod = RESOURCES[name]["spec"]["template"]["spec"]
    assert pod["securityContext"]["runAsNonRoot"]
    (container,) = pod["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/tmp"]
    assert container["resources"]["limits"].keys() == {"cpu", "memory"}
    assert "livenessProbe" in container


@pytest.mark.parametrize("name", of_kind("Service"))
def test_a_service_selects_its_deployments_pods(name):
    deployment = RESOURCES[name.replace("Service", "Deployment")]
    assert (
        RESOURCES[name]["spec"]["selector"] == deployment["spec"]["template"]["metadata"]["labels"]
    )


@pytest.mark.parametrize("name", of_kind("HorizontalPodAutoscaler"))
def test_an_autoscaler_alone_counts_its_deployments_pods(name):
    target = RESOURCES[name]["spec"]["scaleTargetRef"]
    assert "replicas" not in RESOURCES[f"{target['kind']}/{target['name']}"]["spec"]


def test_the_bento_and_the_image_install_the_same_packages():
    bentofile = yaml.safe_load((ROOT / "bentofile.yaml").read_bytes())
    assert bentofile["python"]["packages"] == PROJECT["dependency-groups"]["serving"]


def test_a_build_context_holds_the_wheels_files_and_the_bundles_and_nothing_else():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    everything, *rules = (line for line in lines if not line.startswith("#"))
    assert everything == "*"
    wheel = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    allowed = {rule.removeprefix("!/") for rule in rules if rule.startswith("!")}
    assert allowed == {*wheel, "src/trajecta", "bundles"}
