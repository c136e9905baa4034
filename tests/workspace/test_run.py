"""The whole pipeline, through the commands that users type."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dvc.repo import Repo

from tests.workspaces import set_parameters, trajecta
from trajecta.cohort.storage import load_cohort
from trajecta.training.storage import load_leaderboard
from trajecta.training.study import define_studies

TASK = "mci_to_dementia"
KEDRO = Path(sysconfig.get_path("scripts"), "kedro")


def stale_stages():
    with Repo() as repo:
        return set(repo.status())


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def test_results_have_the_documented_shape(trained_workspace):
    board = json.loads((trained_workspace / "data/08_reporting/metrics.json").read_text())[TASK]
    assert board["simulated"]
    assert board["champion"] == min(
        board["models"], key=lambda m: board["models"][m]["cv"]["brier"]
    )
    for scores in board["models"].values():
        assert {"auc", "brier", "mean_risk", "observed_risk"} <= set(scores["cv"]) & set(
            scores["test"]
        )


def test_a_second_run_does_nothing(workspace):
    assert json.loads(trajecta("run", "--json", cwd=workspace).stdout)["stages"] == []


@pytest.mark.parametrize(
    ("path", "old", "new", "stages"),
    [
        ("conf/base/parameters.yml", "trees: 20", "trees: 21", {"train@ensemble", "evaluate"}),
        ("conf/base/parameters.yml", "rows: false", "rows: true", {"evaluate"}),
        ("conf/base/catalog.yml", "memory.png", "recall.png", {"memory"}),
        ("data/01_raw/visits.csv", '"M"', '"F"', {"data/01_raw.dvc", "cohort"}),
    ],
)
def test_a_change_makes_just_its_stages_stale(workspace, path, old, new, stages):
    edit(path, old, new)
    assert stale_stages() == stages


def test_git_holds_no_data(workspace):
    shutil.copy("data/01_raw/visits.csv", "risks.csv")
    subprocess.run(["git", "add", "--all"], check=True)
    places = "data", ".trajecta", "src", "risks.csv"
    tracked = subprocess.check_output(["git", "ls-files", *places], text=True)
    assert tracked.split() == ["data/01_raw.dvc"]


def test_overrides_that_dvc_cannot_see_are_refused(workspace):
    done = subprocess.run(
        [KEDRO, "run", "--params", "split.seed=1"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "overrides parameters: split" in done.stderr
    Path("conf/local/parameters.yml").write_text("split: {seed: 1}")
    assert "overrides parameters: split" in trajecta("run", cwd=workspace, status=2).stderr


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"splits": {}}, "Did you mean 'split'"),
        ({"split": {"fold": 3}}, "Did you mean 'folds'"),
        ({"tasks": {TASK: {"from_stage": "MCI", "horizon_years": 30}}}, "longest follow-up"),
    ],
)
def test_mistakes_get_a_message_and_lose_nothing(workspace, cli, sections, cause):
    set_parameters(workspace, **sections)
    message = trajecta("run", cwd=workspace, status=2).stderr
    assert cause in message
    assert "Traceback" not in message
    cli("predict", "data/01_raw/visits.csv", "--model", TASK, "--out", "risks.csv")


def test_a_killed_run_resumes_and_its_model_is_the_challenger(workspace):
    edit("conf/base/parameters.yml", "folds: 2", "folds: 3")
    command = [sys.executable, "-m", "trajecta", "run"]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and "folds: 3" not in Path("dvc.lock").read_text():
            time.sleep(0.1)
        time.sleep(0.5)
        os.killpg(run.pid, signal.SIGKILL)
    result = json.loads(trajecta("run", "--json", cwd=workspace).stdout)
    assert sum(stage.startswith("train@") for stage in result["stages"]) == 1
    assert result["registrations"][TASK]["alias"] == "challenger"


def test_predict_gives_the_evaluations_risks_in_any_row_order(workspace, cli):
    tasks = {TASK: {"from_stage": "MCI"}}
    (study,) = define_studies(load_cohort(Path("data/03_primary/cohort")), tasks, {})
    board = load_leaderboard(Path("data/07_model_output", TASK))
    last_points = np.diff(study.test.person, append=-1) != 0
    ends = pd.Series(study.test.rows, study.cohort.labels("subject")[study.test.rows])[last_points]
    visits = study.cohort.visits
    histories = visits[visits.index <= visits["subject"].astype(str).map(ends)]
    histories.drop(columns="diagnosis").sample(frac=1, random_state=0).to_csv(
        "new.csv", index=False
    )
    cli("predict", "new.csv", "--model", TASK, "--out", "risks.csv")
    risks = pd.read_csv("risks.csv", index_col="subject")
    expected = board.entries[board.champion].test[last_points, 1]
    assert risks.loc[ends.index, "risk"].to_numpy() == pytest.approx(expected, abs=1e-6)
    assert set(risks["version"]) == {1}


def test_init_never_touches_a_folder_in_use(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in cli("init", tmp_path, status=2).output
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_init_on_paquid_takes_no_outcome_as_a_measure(cli, reference_data, tmp_path):
    arguments = "init", tmp_path / "study", "--visits", reference_data / "paquid.csv", "--json"
    summary = json.loads(cli(*arguments, "--horizon", 5).stdout)
    assert sorted(summary["measures"]) == ["bvrt", "cesd", "hier", "ist", "mmse"]
    assert summary["tasks"] == {"normal_to_dementia": 5}
