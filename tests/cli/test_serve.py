import shutil
import socket

import pytest

from tests.processes import wait_until
from tests.serving.servers import TASK, serving, versioned
from trajecta.bundle.store import read_bundle
from trajecta.cohort.storage import load_cohort
from trajecta.registry.data_sets import data_paths
from trajecta.registry.eligibility import OVERRIDABLE
from trajecta.registry.promotion import promote, rollback
from trajecta.registry.refs import open_model, resolve, stored
from trajecta.registry.registration import register_bundle
from trajecta.registry.store import Registry
from trajecta.serving.following import Follower
from trajecta.serving.risk_messages import PERSON


@pytest.fixture
def successor(workspace):
    """The REF of a second version, which is not the champion."""
    family = {"ensemble": "last_visit", "last_visit": "ensemble"}
    other = family[open_model(TASK).manifest.contract["model"]]
    bundle = read_bundle(data_paths(workspace)["leaderboards"] / TASK / other)
    return register_bundle(Registry(), bundle).ref


def test_promotion_rollback_and_a_registry_that_is_down(workspace, successor, tmp_path):
    with serving(tmp_path, "trajecta", "serve", cwd=workspace) as server:

        def version():
            return server.ask("/predict", {"subjects": [PERSON]})["model"]["version"]

        def becomes(wanted):
            seen = [version()]  # outside wait_until, which would forgive a failed request
            while seen[-1] != wanted and len(seen) < 20_000:
                seen.append(version())
            return seen[-1] == wanted

        assert version() == "1"
        promote(Registry(), successor, "a test", OVERRIDABLE)
        assert becomes("2")
        shutil.move(workspace / ".trajecta", tmp_path / "away")
        wait_until(lambda: "WARNING" in server.log.read_text())
        assert version() == "2"
        shutil.rmtree(workspace / ".trajecta", ignore_errors=True)
        shutil.move(tmp_path / "away", workspace / ".trajecta")
        rollback(Registry(), TASK, "a test", OVERRIDABLE)
        assert becomes("1")


def test_a_damaged_champion_is_not_taken_up(successor, tmp_path_factory):
    folder, registry = tmp_path_factory.mktemp("served"), Registry()
    follower = Follower(folder, [TASK], None)
    assert follower.refresh() == []
    promote(registry, successor, "a test", OVERRIDABLE)
    with stored(registry, resolve(registry.read(), successor)) as (stored_at, _):
        (stored_at / "ranges.npz").write_text("changed")
    (problem,) = follower.refresh()
    assert f"{successor} was not taken up" in problem
    assert read_bundle(folder / TASK).manifest.version == "1"


def test_versions_of_one_model_are_served_side_by_side(successor, risk_bundle, tmp_path_factory):
    folder, own = tmp_path_factory.mktemp("served"), tmp_path_factory.mktemp("own") / "mine"
    versioned(risk_bundle, "9").write(own)
    assert Follower(folder, [TASK, successor, str(own)], None).refresh() == []
    versions = {path.name: read_bundle(path).manifest.version for path in folder.glob("[!.]*")}
    assert versions == {TASK: "1", f"{TASK}@2": "2", "mine": "9"}


@pytest.mark.parametrize("token", [None, "", " "])
def test_beyond_loopback_needs_a_token(cli, tmp_path, monkeypatch, token):
    monkeypatch.delenv("TRAJECTA_API_TOKEN", raising=False)
    if token is not None:
        monkeypatch.setenv("TRAJECTA_API_TOKEN", token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    result = cli("serve", "--bundles", tmp_path, "--host", "0.0.0.0", status=2)
    assert "TRAJECTA_API_TOKEN" in result.output


def test_mistakes_are_named(cli, risk_bundle, tmp_path, monkeypatch):
    def message(*arguments, port=0):
        return cli("serve", "--port", port, *arguments, status=2).output

    monkeypatch.chdir(tmp_path)
    assert "not in a Trajecta workspace" in message()
    assert "holds no bundles" in message("--bundles", ".")
    risk_bundle.write(tmp_path / TASK)
    assert "is one bundle" in message("--bundles", TASK)
    assert "not both" in message("--bundles", ".", "--model", TASK)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in message("--bundles", ".", port=taken.getsockname()[1])
    (tmp_path / TASK / "ranges.npz").write_text("changed")
    assert "ranges.npz has changed" in message("--bundles", ".")
    monkeypatch.setenv("TRAJECTA_MAX_REQUESTS", "many")
    assert "TRAJECTA_MAX_REQUESTS" in message("--bundles", ".")


def test_a_withdrawal_while_serving_is_logged_once(workspace, cli, caplog, tmp_path_factory):
    follower = Follower(tmp_path_factory.mktemp("served"), [], None)
    follower.refresh()
    subject = load_cohort(data_paths(workspace)["cohort"]).histories.subjects[0]
    cli("audit", "withdraw", subject)
    assert follower.refresh() == follower.refresh() == []
    assert caplog.text.count(f"Still serving: {TASK}/1 used someone who has withdrawn") == 1
    assert Follower(tmp_path_factory.mktemp("restarted"), [TASK], None).refresh() == []
