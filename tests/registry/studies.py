"""Tiny workspaces whose stages run in the test's own process, which spares starting Kedro."""

import json
from contextlib import chdir

from joblib import parallel_config

from tests.workspaces import set_parameters, write_visits
from trajecta.bundle.store import Manifest, make_bundle
from trajecta.cohort.storage import load_cohort, save_cohort
from trajecta.evaluation.storage import save_candidate, save_leaderboard
from trajecta.pipelines.cohort.nodes import assemble_cohort
from trajecta.pipelines.configuration import read_configuration
from trajecta.pipelines.evaluate.nodes import rank_models
from trajecta.pipelines.register.nodes import register_models
from trajecta.pipelines.scaffold import create_workspace
from trajecta.pipelines.train.nodes import train_model
from trajecta.registry.locations import data_paths

TASK = "mci_to_dementia"
TASKS = {TASK: {"from_stage": "MCI", "to_stage": "Dementia"}}


def make_workspace(folder):
    visits = write_visits(folder.parent / "visits.csv", people=400)
    create_workspace(folder, [visits], {"cohort": {"sources": [{"visits": visits.name}]}})
    models = {"last_visit": {"family": "last_visit"}}
    set_parameters(folder, tasks=TASKS, split={"folds": 2, "test_fraction": 0.4}, models=models)
    return folder


def memory(size=1):
    contract = {"size": size}
    manifest = Manifest("tournament", "memory", contract, lineage={"parameters": contract})
    return make_bundle(manifest, {"links.bin": bytes(size)})


def train(workspace, **sections):
    """The cohort, train and evaluate stages. Returns the register stage's inputs."""
    set_parameters(workspace, **sections)
    parameters, paths = read_configuration(workspace)["parameters"], data_paths(workspace)
    tasks, split = parameters["tasks"], parameters["split"]
    with chdir(workspace), parallel_config(backend="sequential"):
        save_cohort(assemble_cohort(paths["raw_files"], parameters["cohort"]), paths["cohort"])
        cohort = load_cohort(paths["cohort"])
        candidates = {
            name: train_model(name, cohort, tasks, split, entry)
            for name, entry in parameters["models"].items()
        }
        boards, metrics = rank_models(cohort, tasks, split, parameters["selection"], **candidates)
    for task, board in boards.items():
        save_leaderboard(board, paths["leaderboards"] / task)
        for name, by_task in candidates.items():
            save_candidate(by_task[task], paths["candidates"] / name / task)
    cards = {f"{task}.{name}.md": b"# Card\n\nText.\n" for task in boards for name in candidates}
    return boards, json.loads(json.dumps(metrics)), {}, b"<html>", {}, cards


def run(workspace, *memories, **sections):
    inputs = train(workspace, **sections)
    with chdir(workspace):
        return register_models(*inputs, *memories)
