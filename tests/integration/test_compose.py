import json
import subprocess

import pytest

from tests.integration.team import ROOT, Team, compose_config, require

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def _compose():
    require("docker-compose")


def test_it_is_valid_and_publishes_on_loopback_only(tmp_path):
    services = Team(tmp_path).config["services"].values()
    published = [port for service in services for port in service.get("ports", [])]
    assert len(published) == 3
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}


def test_no_two_services_build_an_image_of_one_name(tmp_path):
    services = Team(tmp_path).config["services"]
    names = [own.get("image", name) for name, own in services.items() if "build" in own]
    assert len(set(names)) == len(names) == 2


def test_no_secret_has_a_default(tmp_path):
    secrets = Team(tmp_path).secrets
    assert len(set(secrets.values())) == 5
    for left_out in secrets:
        lines = [f"{name}={value * (name != left_out)}\n" for name, value in secrets.items()]
        (tmp_path / "partial").write_text("".join(lines))
        done = compose_config(tmp_path / "partial")
        assert done.returncode
        assert left_out in done.stderr


def test_secrets_are_private_and_never_overwritten(tmp_path):
    before = Team(tmp_path).config
    assert (tmp_path / "env").stat().st_mode & 0o077 == 0
    assert subprocess.run([ROOT / "deploy/write-env", tmp_path / "env"]).returncode
    assert json.loads(compose_config(tmp_path / "env").stdout) == before
