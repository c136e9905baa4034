"""The whole pipeline, through the commands that users type."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from dvc.repo import Repo

from tests.registry.studies import stored_folder
from tests.workspaces import pretend_installed, set_parameters
from trajecta.cohort.storage import load_cohort
from trajecta.registry.refs import open_model
from trajecta.training.storage import load_leaderboard
from trajecta.training.study import define_studies
from trajecta.workspace.staleness import outdate_stages, remove_dropped_candidates

TASK = "mci_to_dementia"
MEMORY_PARAMETERS = "conf/base/parameters_memory.yml"
KEDRO = Path(sysconfig.get_path("scripts"), "kedro")
# The first time, it kills the run's whole process group, once the models have been trained.
KILLING_STAGE = """\
  kill:
    cmd: test -e killed || (touch killed && kill -9 0)
    deps: ["${_candidates}"]
"""


def stale_stages():
    with Repo() as repo:
        return set(repo.status()) - {"fingerprint", "snapshot"}  # which run every time


def run(cli):
    return json.loads(cli("run", "--json").stdout)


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


def test_a_second_run_does_nothing_and_dvc_agrees(workspace, cli):
    lock = Path("dvc.lock").read_bytes()
    assert run(cli)["stages"] == []
    assert stale_stages() == set()
    assert Path("dvc.lock").read_bytes() == lock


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


def test_a_dropped_models_candidates_go_and_a_users_folder_stays(workspace):
    candidates = workspace / "data/06_models/candidates"
    (candidates / "mine").mkdir()
    remove_dropped_candidates(workspace, ["last_visit"])
    assert {path.name for path in candidates.iterdir()} == {"last_visit", "mine"}


def test_git_holds_no_data(workspace):
    shutil.copy("data/01_raw/visits.csv", "risks.csv")
    subprocess.run(["git", "add", "--all"], check=True)
    places = "data", ".trajecta", "src", "risks.csv"
    tracked = subprocess.check_output(["git", "ls-files", *places], text=True)
    assert tracked.split() == ["data/01_raw.dvc"]


def test_overrides_that_dvc_would_record_wrongly_are_refused(workspace, cli):
    Path("conf/local/parameters.yml").write_text("split: {seed: 1}")
    assert "overrides parameters: split" in cli("run", status=2).stderr
    as_stage = os.environ | {"DVC_STAGE": "cohort"}
    done = subprocess.run([KEDRO, "run"], env=as_stage, capture_output=True, text=True)
    assert done.returncode == 2
    assert "overrides parameters: split" in done.stderr


def test_a_study_leaves_a_simulator_out_by_deleting_its_parameters(workspace, cli):
    stages, parameters = Path("dvc.yaml").read_text(), Path(MEMORY_PARAMETERS).read_text()
    Path(MEMORY_PARAMETERS).unlink()
    assert set(run(cli)["registrations"]) == {TASK, "equivalence_agents"}
    assert "memory" not in Path("dvc.yaml").read_text()
    assert not json.loads(cli("upgrade", "--json").stdout)["changed"].count(MEMORY_PARAMETERS)
    Path(MEMORY_PARAMETERS).write_text(parameters)
    assert run(cli)["registrations"]["tournament_memory"]["version"] == "1"
    now, before = (
        yaml.safe_load(text)["stages"] for text in (Path("dvc.yaml").read_text(), stages)
    )
    assert now["memory"] == before["memory"]
    assert set(now["register"]["deps"]) == set(before["register"]["deps"])


def test_the_tables_agree_with_the_visits_and_the_evaluation(trained_workspace):
    outcomes, split, features = (
        pd.read_parquet(trained_workspace / f"data/04_feature/{name}.parquet")
        for name in ("outcomes", "split", "features")
    )
    visits = pd.read_csv(trained_workspace / "data/01_raw/visits.csv")
    board = load_leaderboard(trained_workspace / "data/07_model_output" / TASK)
    assert (features["side"] == "test").sum() == len(board.entries["ensemble"].test)
    assert len(features) == len(outcomes)
    assert split["subject"].is_unique
    assert set(split["fold"].dropna()) == {1, 2}
    assert split["fold"].isna().eq(split["side"] == "test").all()
    ill = outcomes[outcomes["label"] == "converted"]
    first = visits[visits["diagnosis"] == "Dementia"].groupby("subject")["age"].min()
    assert (ill["age"] + ill["years_first_ill"] <= ill["subject"].map(first) + 1e-4).any()
    assert ill["years_first_ill"].max() <= 3
    seen = features.round({"age": 2}).merge(visits.round({"age": 2})).dropna(subset="mmse")
    assert len(seen) > len(features) / 2
    assert seen["mmse.last_value"].eq(seen["mmse"]).all()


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
    message = cli("run", status=2).stderr
    assert cause in message
    assert "Traceback" not in message
    cli("predict", "data/01_raw/visits.csv", "--model", TASK, "--out", "risks.csv")


def test_a_killed_run_resumes_and_its_model_is_the_challenger(workspace, cli):
    edit("conf/base/parameters.yml", "folds: 2", "folds: 3")
    edit("dvc.yaml", "  evaluate:\n", f"{KILLING_STAGE}  evaluate:\n")
    command = [sys.executable, "-m", "trajecta", "run"]
    in_turn = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}  # so stages run in the order of dvc.yaml
    done = subprocess.run(command, env=in_turn, start_new_session=True, capture_output=True)
    assert done.returncode == -signal.SIGKILL
    result = run(cli)
    assert set(result["stages"]) == {"kill", "evaluate", "report", "register"}
    assert result["registrations"][TASK]["alias"] == "challenger"


def test_a_clone_without_its_data_is_told_to_pull(workspace, cli):
    shutil.rmtree("data/01_raw")
    assert "dvc pull" in cli("run", status=2).stderr


@pytest.mark.parametrize("end", ["schema", "ts/cohort.json"])
def test_a_lock_that_a_kill_cut_short_is_written_again(workspace, cli, end):
    lock = Path("dvc.lock").read_text()
    Path("dvc.lock").write_text(lock[: lock.index(end)])
    assert run(cli)["registrations"][TASK]["version"] == "1"
    assert yaml.safe_load(Path("dvc.lock").read_text()) == yaml.safe_load(lock)


def test_a_deleted_registry_is_filled_again_without_training(workspace, cli):
    shutil.rmtree(".trajecta")
    result = run(cli)
    assert result["stages"] == ["register"]
    assert result["registrations"][TASK]["digest"] == open_model(TASK).digest


def test_a_damaged_stored_bundle_is_mended_by_the_next_run(workspace, cli):
    digest = open_model(TASK).digest
    (stored_folder() / "manifest.json").write_text("{}")
    assert run(cli)["stages"] == ["register"]
    assert open_model(TASK).digest == digest


def test_the_summary_follows_the_ledger_and_not_the_checked_out_commit(workspace, cli):
    older = {name: Path(name).read_bytes() for name in ("dvc.lock", MEMORY_PARAMETERS)}
    edit(MEMORY_PARAMETERS, "stored: 50", "stored: 60")
    done = cli("run")
    assert "memory: started\nmemory: done in" in done.stderr
    assert "tournament_memory/2 is the challenger" in done.stdout
    cli("models", "promote", "tournament_memory/2", "--reason", "larger")
    assert "tournament_memory/2 is the champion" in cli("run").stdout
    for name, content in older.items():
        Path(name).write_bytes(content)
    with Repo() as repo:
        repo.checkout(force=True)
    assert "tournament_memory/1 is not live; tournament_memory/2 stays live" in cli("run").stdout


def test_an_edit_that_keeps_size_and_time_is_noticed(workspace, cli):
    run(cli)  # so that DVC has the file's size and time on record
    visits = Path("data/01_raw/visits.csv")
    before = visits.stat()
    visits.write_bytes(visits.read_bytes().replace(b'"M"', b'"F"'))
    os.utime(visits, ns=(before.st_atime_ns, before.st_mtime_ns))
    outdate_stages(workspace)
    assert stale_stages() == {"data/01_raw.dvc", "cohort"}


def test_lineage_has_the_packages_of_training_and_not_of_registration(
    workspace, cli, tmp_path, monkeypatch
):
    trained_with = open_model(TASK).manifest.lineage["code"]["packages"]["pytest"]
    monkeypatch.syspath_prepend(pretend_installed(tmp_path, "pytest", "99.0", "pytest"))
    edit("conf/base/parameters.yml", "rows: false", "rows: true")
    assert not [stage for stage in run(cli)["stages"] if stage.startswith("train")]
    assert open_model(f"{TASK}/2").manifest.lineage["code"]["packages"]["pytest"] == trained_with


def test_a_stage_of_the_users_own_runs_after_what_it_needs(workspace, cli):
    with Path("dvc.yaml").open("a") as stages:
        stages.write(
            "  copy: {cmd: cp data/08_reporting/memory.json data/mine.json, "
            "deps: [data/08_reporting/memory.json], outs: [data/mine.json]}\n"
        )
    edit(MEMORY_PARAMETERS, "seed: 0", "seed: 1")
    assert set(run(cli)["stages"]) == {"memory", "copy", "register"}
    assert Path("data/mine.json").read_bytes() == Path("data/08_reporting/memory.json").read_bytes()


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
