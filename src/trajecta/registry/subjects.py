"""Which data and models used a person, and recording that they have withdrawn."""

import re
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trajecta.cohort.splits import is_test_person
from trajecta.cohort.storage import VISITS
from trajecta.errors import UserError
from trajecta.registry.consent import MARKER, sync_withdrawals, token_for, withdrawn_among
from trajecta.registry.data import DataVersions, open_data
from trajecta.registry.ledger import Event, Ledger
from trajecta.registry.locations import COHORT, RAW, UPSTREAM, data_paths
from trajecta.registry.refs import bundle_path, load
from trajecta.registry.store import Registry

UNKNOWN = "unknown: its cohort is no longer stored"


def subjects_in(data: DataVersions, cohort: str) -> set[str] | None:
    """The ids in the cohort with that DVC hash, or None if it is not stored any more."""
    with tempfile.TemporaryDirectory() as scratch:
        return _subjects(Path(scratch)) if data.restore(cohort, Path(scratch), VISITS) else None


def find_subject(registry: Registry, subject: str) -> dict[str, Any]:
    workspace, ledger = registry.workspace, registry.read()
    models, versions = [], {}
    with open_data(workspace) as data:
        holds = cache(partial(_holds, data, subject))
        for version in ledger.versions:
            found = version.kind == "risk" and holds(version.data.get(COHORT))
            if found is False:
                continue
            side = UNKNOWN
            if found:
                split = load(registry, version).manifest.lineage["parameters"]["split"]
                (tested,) = is_test_person(
                    np.array([subject]), split["test_fraction"], split["salt"]
                )
                side = "test" if tested else "training"
                versions |= {version.data[n]: n for n in (RAW, COHORT) if n in version.data}
            alias = ledger.models[version.name].alias_of(version.version)
            models.append(
                {"name": version.name, "version": version.version, "alias": alias, "side": side}
            )
    return {
        "in_current_cohort": subject in _subjects(data_paths(workspace)[COHORT]),
        "withdrawn": bool(withdrawn_among(workspace, sync_withdrawals(workspace), [subject])),
        "data": [{"data_set": name, "hash": digest} for digest, name in versions.items()],
        "models": models,
    }


def withdraw(registry: Registry, subject: str, reason: str, unseen: bool) -> dict[str, Any]:
    """Exclude the person from later runs and mark their models. Nothing is deleted."""
    if re.search(rf"(?<![^\W_]){re.escape(subject)}(?![^\W_])", reason, re.IGNORECASE):
        raise UserError("--reason contains the id, which must stay out of the ledger. Reword it.")
    found = find_subject(registry, subject)
    if not (unseen or found["data"] or found["in_current_cohort"] or found["withdrawn"]):
        raise UserError(
            f"No stored cohort has the id {subject!r}. Give it as `trajecta check --out` writes it "
            "or, for someone who has not been read yet, add --unseen."
        )
    token = token_for(registry.workspace, subject)

    def withdrawal(ledger: Ledger) -> Event | None:
        if token in ledger.withdrawals:
            return None
        found.update(find_subject(registry, subject))  # a model may have been registered since
        affected: dict[str, list[str]] = {}
        for model in found["models"]:
            affected.setdefault(model["name"], []).append(model["version"])
        return Event("withdraw", reason, details={"token": token, "models": affected})

    registry.append(withdrawal)
    sync_withdrawals(registry.workspace)
    return found | {"withdrawn": True, "commit": str(MARKER), "copies": _copies(registry, found)}


def _subjects(cohort: Path) -> set[str]:
    if not (cohort / VISITS).exists():
        return set()
    return set(pd.read_parquet(cohort / VISITS, columns=["subject"])["subject"].unique())


def _holds(data: DataVersions, subject: str, cohort: str | None) -> bool | None:
    subjects = subjects_in(data, cohort) if cohort else None
    return None if subjects is None else subject in subjects


def _copies(registry: Registry, found: dict[str, Any]) -> list[dict[str, str]]:
    """Where the person's data, or something learned from it, is still stored."""
    workspace, ledger = registry.workspace, registry.read()
    paths = {name: path.relative_to(workspace) for name, path in data_paths(workspace).items()}
    hashes = ", ".join(entry["hash"] for entry in found["data"])
    copies = {
        str(paths[RAW]): "Delete the person's rows and files, then `trajecta run`.",
        ", ".join(str(paths[name]) for name in UPSTREAM[1:]): "`trajecta run` replaces them.",
        f"the DVC cache ({hashes})" if hashes else "the DVC cache": (
            "After that run, `dvc gc --workspace`. Older models can then no longer be reproduced."
        ),
    }
    with open_data(workspace) as data:
        for remote in data.remotes:
            removal = f"`dvc push`, then `dvc gc --workspace --cloud --remote {remote}`."
            copies[f"the DVC remote {remote}"] = removal
    for model in found["models"]:
        version = ledger.models[model["name"]].versions[model["version"]]
        path = bundle_path(version.name, version.trained)
        where = f"{path} in MLflow run {version.run}"
        if registry.embedded:
            where = str(registry.embedded.artifact(version.run, path).relative_to(workspace))
        first = "Promote a retrained model, then delete" if model["alias"] else "Delete"
        copies[f"{version.ref}: {where}"] = f"{first} the folder. The ledger keeps its record."
    copies["elsewhere"] = "Teammates' workspaces, backups, exported bundles, Bentos and images."
    return [{"where": where, "removal": removal} for where, removal in copies.items()]
