"""Tiny workspaces whose stages run in the test's own process, which spares starting Kedro."""

import ctypes
import json
import os
import resource
import sqlite3
from contextlib import chdir, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from joblib import parallel_config

from tests.workspaces import set_parameters, write_visits
from trajecta.bundle.store import Manifest, make_bundle
from trajecta.cohort.storage import load_cohort, save_cohort
from trajecta.features.encoder import from_npz
from trajecta.inference.risk import HEAD
from trajecta.models.risk_curves.hazard_model import HazardModel
from trajecta.pipelines.cohort.nodes import assemble_cohort
from trajecta.pipelines.evaluate.nodes import rank_models
from trajecta.pipelines.forecast.nodes import train_forecaster
from trajecta.pipelines.outcomes.nodes import fit_folds
from trajecta.pipelines.register.nodes import register_models
from trajecta.pipelines.train.nodes import train_model
from trajecta.registry.data_sets import data_paths
from trajecta.registry.refs import open_model
from trajecta.registry.store import Registry
from trajecta.training.calibration import head_files
from trajecta.training.storage import save_candidate, save_leaderboard
from trajecta.workspace.configuration import read_configuration
from trajecta.workspace.scaffold import create_workspace

TASK = "mci_to_dementia"
TASKS = {TASK: {"from_stage": "MCI", "to_stage": "Dementia"}}
SPLIT = {"folds": 2, "test_fraction": 0.4}
LEADERBOARD = f"data/07_model_output/{TASK}"


def make_workspace(folder):
    visits = write_visits(folder.parent / "visits.csv", people=400)
    create_workspace(
        folder, {visits.name: visits}, {"cohort": {"sources": [{"visits": visits.name}]}}
    )
    models = {"last_visit": {"family": "last_visit"}}
    set_parameters(folder, tasks=TASKS, split=SPLIT, models=models)
    return folder


def memory(size=1):
    contract = {"size": size}
    lineage = {"parameters": contract}
    manifest = Manifest("tournament", "memory", contract, parity_error=0.0, lineage=lineage)
    return make_bundle(manifest, {"links.bin": bytes(size)})


def train(workspace, **sections):
    """The cohort, train and evaluate stages. Returns the register stage's inputs."""
    set_parameters(workspace, **sections)
    parameters, paths = read_configuration(workspace)["parameters"], data_paths(workspace)
    tasks, split = parameters["tasks"], parameters["split"]
    with chdir(workspace), parallel_config(backend="sequential"):
        read = assemble_cohort(paths["raw_files"], paths["snapshots"], parameters["cohort"])
        save_cohort(read, paths["cohort"])
        cohort = load_cohort(paths["cohort"])
        folds = fit_folds(cohort, tasks, split)
        candidates = {
            name: train_model(name, cohort, folds, tasks, split, entry)
            for name, entry in parameters["models"].items()
        }
        boards, metrics = rank_models(
            cohort,
            folds,
            tasks,
            split,
            parameters["selection"],
            train_forecaster(cohort, split),
            **candidates,
        )
    for task, board in boards.items():
        save_leaderboard(board, paths["leaderboards"] / task)
        for name, by_task in candidates.items():
            save_candidate(by_task[task], paths["candidates"] / name / task)
    cards = {f"{task}.{name}.md": b"# Card\n\nText.\n" for task in boards for name in candidates}
    return boards, json.loads(json.dumps(metrics)), {}, b"<html>", {}, cards, {}


def run(workspace, *memories, **sections):
    inputs = train(workspace, **sections)
    with chdir(workspace):
        return register_models(*inputs, *memories)


def report(cli, *arguments, status=0):
    return json.loads(cli(*arguments, "--json", status=status).stdout)


def problems(cli, *arguments):
    return "\n".join(report(cli, "audit", "verify", *arguments, status=1)["problems"])


def mlflow_client():
    with Registry().mlflow() as client:
        return client


def load_with_mlflow(workspace, uri):
    """As a user would, with only MLflow's own variable set."""
    from mlflow.pyfunc import load_model

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace}/.trajecta/mlflow.db")
        return load_model(uri)


def stored_folder(name=TASK, number="1"):
    registry = Registry()
    version = registry.read().models[name].versions[number]
    return registry.embedded.artifact(version.run, version.path)


def sql(statement, *values):
    with closing(sqlite3.connect(".trajecta/mlflow.db")) as database, database:
        return database.execute(statement, values).fetchall()


def change_one_byte(path, at=-2):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.chmod(0o644)
    path.write_bytes(content)


def write_keys(stem):
    """A private and a public key, as OpenSSL writes them."""
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    private, public = stem.with_suffix(".pem"), stem.with_suffix(".pub")
    plain = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    private.write_bytes(key.private_bytes(pem, *plain))
    public.write_bytes(
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    )
    return private, public


def edited(slope=1.0, intercept=0.0, **changes):
    """The challenger with other risks or another manifest, as a folder."""
    bundle = open_model(f"{TASK}/2")
    head = from_npz(HazardModel, bundle.files[HEAD])
    typical = head.design(np.array([[-1.0, 0, 0]]))[0] @ head.coefficients[:, 0]
    head.coefficients[:, 0] *= slope
    head.coefficients[0, 0] += intercept + (1 - slope) * typical
    files = {**bundle.files, **head_files(head)}
    make_bundle(replace(bundle.manifest, **changes), files).write(Path("edited"), force=True)
    return "./edited"


@contextmanager
def read_only(folder):
    """Nothing under `folder` can be written, even by root, who gives up ignoring file modes."""
    paths = [path for path in (folder, *folder.rglob("*")) if not path.is_symlink()]
    modes = {path: path.stat().st_mode for path in paths}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    if is_root := os.geteuid() == 0:  # capget(2); the first word is the effective set
        libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0)
        held = (ctypes.c_uint32 * 6)()
        libc.capget(header, held)
        libc.capset(header, (ctypes.c_uint32 * 6)(0, *held[1:]))
    try:
        with pytest.raises(PermissionError):
            (folder / "probe").touch()
        yield
    finally:
        if is_root:
            libc.capset(header, held)
        for path, mode in modes.items():
            path.chmod(mode)


@contextmanager
def disk_full(beyond=0):
    """No file can be written past that many bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (beyond, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def predict(cli, ref=TASK):
    """The id of one prediction made with the command."""
    made = report(cli, "predict", "data/01_raw/visits.csv", "--model", ref)
    return made["predictions"][0]["prediction_id"]
