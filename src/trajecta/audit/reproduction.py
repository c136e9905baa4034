"""Making a version again from its recorded commit, parameters and data, in a scratch workspace."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from tqdm import tqdm

from trajecta.bundle.store import Bundle, read_bundle
from trajecta.cohort.storage import load_cohort
from trajecta.errors import UserError, first_few
from trajecta.inference.risk import RiskModel
from trajecta.installation import PACKAGE, source_digest
from trajecta.locations import PARAMETERS
from trajecta.registry.code import git, installed_packages
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import COHORT, MEMORY_STAGES, RAW, data_paths
from trajecta.registry.ledger import Version
from trajecta.registry.refs import load, resolve
from trajecta.registry.runs import PATCH
from trajecta.registry.store import STATE, Registry
from trajecta.registry.withdrawals import copy_withdrawals
from trajecta.training.export import PARITY_TOLERANCE
from trajecta.training.leaderboard import BLEND


def reproduce_models(registry: Registry, refs: Sequence[str]) -> list[dict[str, Any]]:
    """Without `refs`, every champion."""
    ledger = registry.read()
    champions = [model.champion for model in ledger.models.values() if model.champion]
    versions = [resolve(ledger, ref) for ref in refs] or champions
    progress = tqdm(versions, desc="reproducing", disable=None, leave=False)
    return [_reproduce(registry, version) for version in progress]


def _reproduce(registry: Registry, version: Version) -> dict[str, Any]:
    """`same` says whether it came out the same, and is None if it may not be trained again."""
    result: dict[str, Any] = {"model": version.ref, "same": False, "differences": []}
    if version.withdrawals:
        return result | {
            "same": None,
            "finding": "not retrained: someone whom it used has withdrawn",
        }
    home = registry.workspace / STATE  # patients' data stays inside the workspace
    home.mkdir(exist_ok=True)
    try:
        bundle = load(registry, version)
        with tempfile.TemporaryDirectory(dir=home, prefix="reproducing-") as folder:
            scratch = Path(folder)
            _check_out(registry, version, bundle.manifest.lineage["code"], scratch)
            result["differences"] = _choose_code(bundle.manifest.lineage["code"], scratch)
            if version.kind == "risk":
                same, finding = _retrain(registry, bundle, scratch)
            else:
                same, finding = _rebuild(bundle, scratch)
    except UserError as error:
        same, finding = False, str(error)
    return result | {"same": same, "finding": finding}


def _check_out(registry: Registry, version: Version, code: dict[str, Any], scratch: Path) -> None:
    commit = code["commit"]
    archive = commit and git(registry.workspace, "archive", "--end-of-options", commit)
    if not archive:
        raise UserError(f"its commit ({commit}) is not in this git repository")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(scratch, filter="tar")
    git(scratch, "init")
    if code["uncommitted"]:
        with registry.fetched(version.run, PATCH) as patch:
            if not patch.exists() or sha256(patch.read_bytes()).hexdigest() != code["uncommitted"]:
                raise UserError("its uncommitted change is missing or has been altered")
            _call(scratch, "git", "apply", str(patch))


def _choose_code(code: dict[str, Any], scratch: Path) -> list[str]:
    """The installed package, unless it differs and git has the recorded one. Says what differs."""
    source, recorded = scratch / "src/trajecta", code["trajecta"]
    differences = []
    is_installed = source_digest(PACKAGE) == recorded["source"]
    if is_installed or not source.exists():
        shutil.rmtree(source, ignore_errors=True)
        source.parent.mkdir(exist_ok=True)
        source.symlink_to(PACKAGE)
        if not is_installed:
            differences.append(f"Trajecta's code is not that of the run ({recorded['version']})")
    installed = installed_packages()
    changed = [f"{n} {v}" for n, v in code["packages"].items() if installed.get(n, v) != v]
    if changed:
        differences.append(f"the run had {first_few(changed)}")
    return differences


def _retrain(registry: Registry, bundle: Bundle, scratch: Path) -> tuple[bool, str]:
    manifest, paths = bundle.manifest, data_paths(scratch)
    paths[RAW].mkdir(parents=True, exist_ok=True)
    if raw := manifest.lineage["data"].get(RAW):
        with open_data(registry.workspace) as data:
            if not data.restore(raw, paths[RAW]):
                raise UserError(f"its raw data ({raw}) is not intact in DVC's cache or remote")
    copy_withdrawals(registry.workspace, scratch)
    # The manifest's parameters, with every default written out, are those that really made it.
    family, recorded = manifest.contract["model"], manifest.lineage["parameters"]
    members = list(recorded["models"])
    selection = {"allow_training_rows": True, "blend": members if family == BLEND else []}
    parameters = yaml.safe_load((scratch / PARAMETERS).read_bytes()) | recorded
    (scratch / PARAMETERS).write_text(yaml.safe_dump(parameters | {"selection": selection}))
    _run(scratch, COHORT, *(f"train_{name}" for name in members), "evaluate")

    histories = load_cohort(paths[COHORT]).histories
    visits = np.arange(len(histories.age))
    remade = read_bundle(paths["leaderboards"] / manifest.name / family)
    old, new = (RiskModel(each).probabilities(histories, visits) for each in (bundle, remade))
    gap = float(np.abs(old - new).max())
    finding = f"retrained; predictions at {len(visits):,} visits differ by at most {gap:.1g}"
    return gap <= PARITY_TOLERANCE, finding


def _rebuild(bundle: Bundle, scratch: Path) -> tuple[bool, str]:
    stage = MEMORY_STAGES[bundle.manifest.kind]
    _run(scratch, stage)
    same = read_bundle(data_paths(scratch)[f"{stage}_bundle"]).files == bundle.files
    return same, "rebuilt; its files are identical" if same else "rebuilt; its files differ"


def _run(scratch: Path, *pipelines: str) -> None:
    _call(scratch, sys.executable, "-m", "kedro", "run", "--pipelines", ",".join(pipelines))


def _call(scratch: Path, *command: str) -> None:
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    environment["PYTHONPATH"] = str(scratch / "src")
    done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
    if done.returncode:
        last = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        raise UserError(f"it could not be made again: {last}")
