"""The loop, by its commands: train, promote, add, monitor, recalibrate, compare and trace."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from tests.monitoring.simulations import with_years_and_sites
from tests.registry.studies import contents_of, mlflow_client, report, run
from tests.training.known_studies import Design, known_study
from tests.workspaces import set_parameters
from trajecta.registry.refs import champions
from trajecta.registry.store import Registry
from trajecta.workspace.scaffold import create_workspace

TASK = "normal_to_dementia"
HOME = Design(years=6)
SPLIT = {"folds": 2, "test_fraction": 0.3}


def write_study(path, design, people, seed):
    with_years_and_sites(known_study(design, people, seed)[0]).visits.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A workspace with version 1 live, and beside it a clinic whose tests read higher."""
    root = tmp_path_factory.mktemp("loop")
    visits = write_study(root / "visits.csv", HOME, 700, seed=1)
    write_study(root / "clinic.csv", replace(HOME, score_shift=1), 500, seed=2)
    sources = [{"visits": visits.name, "study": "home"}]
    create_workspace(root / "study", {visits.name: visits}, {"cohort": {"sources": sources}})
    models = {"last_visit": {"family": "last_visit"}}
    set_parameters(root / "study", tasks={TASK: {}}, split=SPLIT, models=models)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        run(root / "study")
    return root


@pytest.fixture
def clinic(live, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    root = shutil.copytree(live, tmp_path / "copy", symlinks=True)
    monkeypatch.chdir(root / "study")
    return root / "clinic.csv"


def test_the_loop(clinic, cli):
    run(Path.cwd(), split=SPLIT | {"folds": 3})
    cli("models", "promote", f"{TASK}@challenger", "--reason", "more folds")
    assert "No follow-up has arrived" in cli("monitor").stdout

    cli("add", clinic)
    watched = report(cli, "monitor", status=1)
    (found,) = watched["models"]
    assert (found["model"], found["overall"]["people"] <= 500) == (f"{TASK}/2", True)
    assert found["overall"]["hazard_ratio"]["low"] > 1.3
    assert found["groups"].keys() == {"year", "site"}
    assert found["shift"]["recall"]["difference"] == pytest.approx(1, abs=0.2)
    logged = mlflow_client().get_run(watched["run"]).data.metrics
    assert logged[f"{TASK}.slipped"] == 1
    assert "s2-" not in Path("monitoring.html").read_text()

    advice = cli("validate", clinic, "--model", TASK).stdout
    assert "too low for these people. `trajecta recalibrate" in advice
    made = report(cli, "recalibrate", clinic, "--model", TASK)
    assert (made["version"], made["alias"], made["missing_measures"]) == ("3", "challenger", [])
    assert made["parent"]["ref"] == f"{TASK}/2"
    assert made["figures"]["recalibrated"]["brier_minus_original"]["high"] < 0

    head = Registry().read().head
    compared = report(cli, "models", "compare", TASK)
    gains = {name: own["model"]["brier_minus_against"] for name, own in compared["figures"].items()}
    assert gains["site"]["high"] < 0 < gains["cohort"]["estimate"]
    assert (Registry().read().head, champions()[TASK]) == (head, "2")

    promoted = report(cli, "models", "promote", f"{TASK}@challenger", "--reason", "fits the clinic")
    assert promoted["details"]["checks"] == compared["checks"]
    assert "No follow-up has arrived" in cli("monitor").stdout  # it has learned from the clinic
    traced = report(cli, "audit", "trace", TASK)
    assert traced["recalibration"]["parent"] == made["parent"]
    assert traced["data"].keys() >= {"cohort", "site_data"}
    assert [model["version"] for model in report(cli, "audit", "trace", clinic)["models"]] == ["3"]
    assert f"recalibrated from {TASK}/2" in cli("models", "history", TASK).stdout
    assert "recalibrated to a site" in cli("models", "show", TASK).stdout
    (remade,) = report(cli, "audit", "verify", "--reproduce")["reproduced"]
    assert remade["same"], remade
    assert "retrained" in remade["finding"]

    cli("models", "rollback", TASK, "--reason", "it misleads the other sites")
    assert report(cli, "monitor", status=1)["models"] == watched["models"]


def test_the_sites_people_stay_out_of_git_and_mlflow_and_can_withdraw(clinic, cli):
    both = pd.concat(map(pd.read_csv, (clinic, "data/01_raw/visits.csv")))
    both.to_csv(named := clinic.with_name("s2-107.csv"), index=False)
    made = report(cli, "recalibrate", named, "--model", TASK)
    assert made["left_out"]["training"] == pytest.approx(490, abs=50)
    assert report(cli, "recalibrate", named, "--model", TASK)["version"] == made["version"]
    new = subprocess.check_output(
        ["git", "ls-files", "-oc", "--exclude-standard", "data"], text=True
    )
    assert set(new.split()) == {"data/01_raw.dvc", f"{made['site_data']}.dvc"}
    assert not any(b"s2-107" in own for own in contents_of(Path(".trajecta")).values())

    withdrawn = report(cli, "audit", "withdraw", "s2-107")
    assert [(own["version"], own["side"]) for own in withdrawn["models"]] == [
        ("2", "recalibration")
    ]
    assert made["site_data"] in [copy["where"] for copy in withdrawn["copies"]]
    refusal = cli("models", "promote", f"{TASK}/2", "--reason", "x", status=2).stderr
    assert "consent failed" in refusal
    assert "`recalibrate`" in refusal
    again = report(cli, "recalibrate", named, "--model", f"{TASK}/2")
    assert (again["left_out"]["withdrawn"], again["people"]) == (1, made["people"] - 1)
    cli("models", "compare", TASK)


def test_a_site_needs_only_an_exported_bundle(clinic, cli, monkeypatch):
    cli("models", "export", TASK, clinic.with_name("bundle"))
    monkeypatch.chdir(clinic.parent)
    recalibrate = "recalibrate", clinic.name, "--model", "bundle"
    assert "Give --out" in cli(*recalibrate, status=2).stderr
    assert "was not checked" in cli(*recalibrate, "--out", "ours").stdout
    assert "trajecta recalibrate" not in cli("validate", clinic.name, "--model", "ours").stdout
    pd.read_csv(clinic).drop(columns="fluency").head(600).to_csv(clinic.name, index=False)
    assert "The file has no fluency" in cli(*recalibrate, "--out", "theirs").stdout

    monkeypatch.chdir("study")
    before = contents_of(Path.cwd() / ".trajecta/artifacts"), Registry().read().head
    assert "site's data is not in" in cli("models", "compare", "../ours", status=1).stdout
    assert (contents_of(Path.cwd() / ".trajecta/artifacts"), Registry().read().head) == before
