"""Which data and models used a person, and recording that they have withdrawn."""

from functools import cache
from typing import Any

import numpy as np

from trajecta.bundle.store import DamagedBundleError
from trajecta.cohort.splits import is_test_person
from trajecta.errors import UserError
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import COHORT, RAW, UPSTREAM, data_paths
from trajecta.registry.ledger import Event, Ledger, Version
from trajecta.registry.refs import load
from trajecta.registry.rosters import Roster, stored_roster
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import (
    MARKER,
    mentions,
    origin,
    sync_withdrawals,
    token_for,
    withdrawn_among,
)

UNKNOWN = "unknown"  # the side, where the cohort or the bundle is no longer stored


def find_subject(registry: Registry, subject: str) -> dict[str, Any]:
    workspace, ledger = registry.workspace, registry.read()
    current = Roster.of(data_paths(workspace)[COHORT])
    person = origin(current.studies, subject)
    models = []
    versions: dict[str, str] = {}
    with open_data(workspace) as data:

        @cache
        def id_in(cohort: str | None) -> tuple[bool, str | None]:
            roster = stored_roster(data, cohort)
            return (True, roster.id_of(*person)) if roster else (False, None)

        for version in (version for version in ledger.versions if version.kind == "risk"):
            is_stored, own = id_in(version.data.get(COHORT))
            if is_stored and not own:
                continue
            if own:
                versions |= {version.data[n]: n for n in (RAW, COHORT) if n in version.data}
            models.append(ledger.standing(version) | {"side": _side(registry, version, own)})
    tokens = sync_withdrawals(workspace)
    return {
        "in_current_cohort": subject in current.subjects,
        "withdrawn": bool(withdrawn_among(workspace, tokens, current.studies, [subject])),
        "data": [{"data_set": name, "hash": digest} for digest, name in versions.items()],
        "models": models,
    }


def withdraw(registry: Registry, subject: str, reason: str, unseen: bool) -> dict[str, Any]:
    """Exclude the person from later runs and mark their models. Nothing is deleted."""
    if not subject:
        raise UserError("The id is empty.")
    if mentions(reason, subject):
        raise UserError("--reason contains the id, which must stay out of the ledger. Reword it.")
    found = find_subject(registry, subject)
    if not (unseen or found["data"] or found["in_current_cohort"] or found["withdrawn"]):
        raise UserError(
            f"No stored cohort has the id {subject!r}. Give it as `trajecta check --out` writes it "
            "or, for someone who has not been read yet, add --unseen."
        )
    studies = Roster.of(data_paths(registry.workspace)[COHORT]).studies
    token = token_for(registry.workspace, studies, subject)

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


def _side(registry: Registry, version: Version, subject: str | None) -> str:
    if subject is None:
        return UNKNOWN
    try:
        split = load(registry, version).manifest.lineage["parameters"]["split"]
    except DamagedBundleError:
        return UNKNOWN
    (tested,) = is_test_person(np.array([subject]), split["test_fraction"], split["salt"])
    return "test" if tested else "training"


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
        path = version.path
        where = f"{path} in MLflow run {version.run}"
        if registry.embedded:
            where = str(registry.embedded.artifact(version.run, path).relative_to(workspace))
        first = "Promote a retrained model, then delete" if model["alias"] else "Delete"
        copies[f"{version.ref}: {where}"] = f"{first} the folder. The ledger keeps its record."
    copies["elsewhere"] = "Teammates' workspaces, backups, exported bundles, Bentos and images."
    return [{"where": where, "removal": removal} for where, removal in copies.items()]
