"""Experiments: runs with other parameters, which are tracked in MLflow and register nothing."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from trajecta.locations import PARAMETERS, dvc_experiment, home_workspace
from trajecta.registry.code import git
from trajecta.registry.runs import flattened
from trajecta.registry.withdrawals import MARKER, copy_withdrawals, sync_withdrawals


def describe_experiment(workspace: Path, parameters: dict[str, Any]) -> dict[str, Any]:
    """The experiment's `name`, and its `overrides`: each parameter that the commit has otherwise.

    Their keys are written as for `--params`, and a parameter that was removed is None.
    """
    committed: dict[str, Any] = {}
    for name in git(workspace, "ls-files", "-z", f"{PARAMETERS.parent}/parameters*").split(b"\0"):
        if name:
            text = git(workspace, "show", f"HEAD:./{name.decode()}").decode()
            committed |= flattened(OmegaConf.to_container(OmegaConf.create(text)))
    now = dict(flattened(parameters))
    overrides = {key: now.get(key) for key in now | committed if now.get(key) != committed.get(key)}
    summary = ", ".join(f"{key}={value}" for key, value in overrides.items())
    return {"name": dvc_experiment() or summary or "no overrides", "overrides": overrides}


def current_withdrawals(workspace: Path) -> list[str]:
    """Like `sync_withdrawals`. A queued experiment also takes those made since it was queued."""
    if not (home := home_workspace(workspace)).samefile(workspace):
        queued_with = sync_withdrawals(workspace), (workspace / MARKER).read_bytes()
        copy_withdrawals(home, workspace)
        if set(queued_with[0]) - set(sync_withdrawals(workspace)):  # from another branch
            with (workspace / MARKER).open("ab") as marker:
                marker.write(queued_with[1])
    return sync_withdrawals(workspace)
