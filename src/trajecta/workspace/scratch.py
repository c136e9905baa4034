"""Scratch workspaces. They hold copies of patients' data, so they stay inside the real one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from trajecta.registry.store import STATE

PREFIX = "reproducing-"
LOCK = "in-use.lock"  # the system releases it however its holder ends


@contextmanager
def scratch_workspace(workspace: Path) -> Iterator[Path]:
    """An empty folder that is deleted afterwards or, after a kill, by `remove_abandoned`."""
    remove_abandoned(workspace)
    (workspace / STATE).mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=workspace / STATE, prefix=PREFIX) as folder,
        FileLock(Path(folder, LOCK)),
    ):
        (scratch := Path(folder, "workspace")).mkdir()
        yield scratch


def remove_abandoned(workspace: Path) -> None:
    """Delete the scratch workspaces of commands that were killed."""
    for folder in (workspace / STATE).glob(f"{PREFIX}*"):
        with suppress(Timeout), FileLock(folder / LOCK, blocking=False):
            shutil.rmtree(folder)
