"""Where a person's data, or something made from it, is still stored after they have withdrawn."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trajecta.audit.logs import log_files
from trajecta.inference.prediction_log import log_path
from trajecta.installation import TEMPLATE_ROOT
from trajecta.overwriting import RECEIPTS
from trajecta.registry.code import git
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import (
    INTERMEDIATE,
    RAW,
    REGISTERED_FROM,
    SNAPSHOTS,
    SOURCES,
    data_paths,
)
from trajecta.registry.store import STATE, Registry, inputs_of
from trajecta.workspace.scratch import remove_abandoned

# These hold no patient's data, or have a line of their own.
ACCOUNTED_FOR = (
    *(".git", ".dvc", ".venv", "conf", "src", "dvc.lock", "data/*.dvc", "data/withdrawals-*.key"),
    *(f"{STATE}/{name}" for name in ("mlflow.db", "audit.key", "format-1")),
)


def remaining_copies(registry: Registry, found: dict[str, Any]) -> list[dict[str, str]]:
    """Each place, and how to remove the person from it. `found` is from `find_subject`."""
    workspace, ledger, runs = registry.workspace, registry.read(), registry.runs()
    paths = {name: os.path.relpath(path, workspace) for name, path in data_paths(workspace).items()}
    hashes = [entry["hash"] for entry in found["data"]]
    results = (n for n in REGISTERED_FROM if n not in SOURCES and not n.endswith("_bundle"))
    made = [paths[n] for n in (*results, *INTERMEDIATE) if n in paths]
    copies = {
        paths[RAW]: "Delete the person's rows and files, in every export; then `trajecta run`.",
        ", ".join(made): "`trajecta run` replaces them.",
        f"the DVC cache ({', '.join(hashes)})" if hashes else "the DVC cache": (
            "After that run, `dvc gc --workspace`. Older models can then no longer be reproduced."
        ),
    }
    if any((workspace / paths[SNAPSHOTS]).glob("*")):
        copies[paths[SNAPSHOTS]] = (
            "Delete the person's rows from the catalog's tables; then `trajecta run`."
        )
    for name in sorted(paths.keys() - data_paths(TEMPLATE_ROOT).keys()):
        if (workspace / paths[name]).exists():
            copies[paths[name]] = f"Your data set {name}. Remove the person, if it holds them."
    with open_data(workspace) as data:
        for remote in data.remotes:
            removal = f"`dvc push`, then `dvc gc --workspace --cloud --remote {remote}`."
            copies[f"the DVC remote {remote}"] = removal

    def place(run: str, path: str) -> str:
        if registry.embedded:
            return str(registry.embedded.artifact(run, path).relative_to(workspace))
        return f"{path} in MLflow run {run}"

    marked = [ledger.models[m["name"]].versions[m["version"]] for m in found["models"]]
    for version in marked:
        is_live = ledger.standing(version)["alias"]
        first = "Promote a retrained model, then delete" if is_live else "Delete"
        removal = f"{first} the folder. The ledger keeps its record, and `audit trace` still works."
        copies[f"{version.ref}: {place(version.run, version.path)}"] = removal
    for run in runs:
        name, used = run.info.run_id, {item.dataset.digest for item in inputs_of(run)}
        if used.intersection(hashes) or name in {version.run for version in marked}:
            where = f"{place(name, 'report.html')}, {place(name, 'plots')}"
            copies[where] = "Delete them: they were drawn from a cohort that held the person."
    known = [*data_paths(workspace).values(), *log_files(log_path())]
    if registry.embedded:
        known += [registry.embedded.artifacts / run.info.run_id for run in runs]
    remove_abandoned(workspace)  # a reproduction still under way is listed next
    for path in _other_files(workspace, known):
        copies[str(path.relative_to(workspace))] = (
            "No run replaces this. Delete it if it holds the person, or a model that used them."
        )
    copies["elsewhere"] = "Teammates' workspaces, backups, exported bundles, Bentos and images."
    return [{"where": where, "removal": removal} for where, removal in copies.items()]


def _other_files(workspace: Path, known: list[Path]) -> Iterator[Path]:
    """All that neither the pipeline nor git accounts for: outputs, exports and leftovers."""
    tracked = os.fsdecode(git(workspace, "ls-files", "-z")).split("\0")[:-1]
    accounted = {
        *known,
        *(workspace / name for name in tracked if not name.startswith("data/")),
        *(path for pattern in ACCOUNTED_FOR for path in workspace.glob(pattern)),
    }
    holding = {parent for path in accounted for parent in path.parents}

    def walk(folder: Path) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            if path in holding and path not in accounted:
                yield from walk(path)
            elif path not in accounted and path.name != RECEIPTS:
                yield path

    return walk(workspace)
