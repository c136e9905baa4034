"""Showing DVC the changes that it would miss. The fingerprint stage does this on every run."""

import json
from pathlib import Path

from trajecta.registry.data import open_data
from trajecta.registry.data_sets import data_paths
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import sync_withdrawals
from trajecta.workspace.scratch import remove_abandoned


def outdate_stages(workspace: Path) -> None:
    """Make stages stale for new withdrawals, unnoticed edits, and models not in the registry."""
    remove_abandoned(workspace)
    sync_withdrawals(workspace)
    paths = data_paths(workspace)
    with open_data(workspace) as data:
        for path in paths.values():
            data.forget_hashes(path)
    record = paths["registrations"]
    if record.exists():
        known = {version.digest for version in Registry(workspace).settle().versions}
        try:
            is_current = all(e["digest"] in known for e in json.loads(record.read_bytes()).values())
        except ValueError:  # cut short by a kill
            is_current = False
        if not is_current:
            record.unlink()
