"""Showing DVC the two things in the registry that make a stage out of date."""

import json
from pathlib import Path

from trajecta.registry.data_sets import data_paths
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import sync_withdrawals


def outdate_stages(workspace: Path) -> None:
    """Call before `dvc repro`: for new withdrawals, and for a registry that lacks the models."""
    sync_withdrawals(workspace)
    record = data_paths(workspace)["registrations"]
    if record.exists():
        known = {version.digest for version in Registry(workspace).settle().versions}
        try:
            is_current = all(e["digest"] in known for e in json.loads(record.read_bytes()).values())
        except ValueError:  # cut short by a kill
            is_current = False
        if not is_current:
            record.unlink()
