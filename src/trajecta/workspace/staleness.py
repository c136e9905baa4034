"""Showing DVC the changes that it would miss. The fingerprint stage does this on every run."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

from trajecta.bundle.store import DamagedBundleError
from trajecta.locations import dvc_experiment
from trajecta.registry.consent import record_listed_withdrawals
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import data_paths
from trajecta.registry.refs import load
from trajecta.registry.store import Registry
from trajecta.workspace.experiments import current_withdrawals
from trajecta.workspace.scratch import remove_abandoned


def outdate_stages(workspace: Path) -> None:
    """Make stages stale for new withdrawals, unnoticed edits, and models not in the registry."""
    remove_abandoned(workspace)
    current_withdrawals(workspace)
    paths = data_paths(workspace)
    with open_data(workspace) as data:
        for path in paths.values():
            data.forget_hashes(path)
    record = paths["registrations"]
    # Every experiment is tracked, even one that changes no result.
    if record.exists() and (dvc_experiment() or not _is_registered(Registry(workspace), record)):
        record.unlink()


def remove_dropped_candidates(workspace: Path, models: Collection[str]) -> None:
    """Delete what was trained for models that are no longer among `models`.

    No stage would replace it, so it would outlast a withdrawal of consent. DVC's cache has a copy.
    """
    lock = workspace / "dvc.lock"
    stages = lock.read_text("utf-8", "replace") if lock.exists() else ""
    for folder in data_paths(workspace)["candidates"].glob("*/"):
        if folder.name not in models and f"\n  train@{folder.name}:\n" in stages:
            shutil.rmtree(folder)


def _is_registered(registry: Registry, record: Path) -> bool:
    """Whether the registry holds every version that the record names, intact.

    An experiment's record names none.
    """
    versions = {v.digest: v for v in record_listed_withdrawals(registry).versions}
    try:
        for entry in (named := json.loads(record.read_bytes())).values():
            load(registry, versions[entry["digest"]])
    except (KeyError, json.JSONDecodeError, DamagedBundleError):
        return False
    return bool(named)
