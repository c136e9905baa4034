"""Which data and models used a person, and recording that they have withdrawn."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from trajecta.audit.copies import remaining_copies
from trajecta.bundle.store import DamagedBundleError
from trajecta.cohort.splits import is_test_person
from trajecta.cohort.storage import DESCRIPTION
from trajecta.errors import UserError
from trajecta.registry.consent import record_listed_withdrawals, withdrawal_event
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import COHORT, SITE, SOURCES, data_paths
from trajecta.registry.ledger import Event, Ledger, Version
from trajecta.registry.refs import load
from trajecta.registry.rosters import Roster, stored_roster
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import (
    MARKER,
    LostKeyError,
    key_file,
    known_withdrawals,
    lost_withdrawals,
    mentions,
    origin,
    sync_withdrawals,
    token_for,
    withdrawn_among,
)

UNKNOWN = "unknown"  # the side, where the cohort or the bundle is no longer stored


def find_subject(registry: Registry, subject: str) -> dict[str, Any]:
    """The data versions and models that used a person, and whether they have withdrawn."""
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
            sides = [] if is_stored and not own else [_side(registry, version, own)]
            if own:
                versions |= {version.data[n]: n for n in (*SOURCES, COHORT) if n in version.data}
            if site := version.data.get(SITE):
                is_stored, own = id_in(site)
                if own:
                    versions[site] = SITE
                sides += ["recalibration"] if own else [] if is_stored else [UNKNOWN]
            if sides:
                side = " and ".join(dict.fromkeys(sides))
                models.append(ledger.standing(version) | {"side": side})
    tokens = list(known_withdrawals(workspace))
    try:
        withdrawn = bool(withdrawn_among(workspace, tokens, current.studies, [subject]))
    except LostKeyError:
        withdrawn = None
    return {
        "in_current_cohort": subject in current.subjects,
        "withdrawn": withdrawn,
        "data": [{"data_set": name, "hash": digest} for digest, name in versions.items()],
        "models": models,
    }


def withdraw(
    registry: Registry, subject: str, reason: str, unseen: bool, lost_key: bool = False
) -> dict[str, Any]:
    """Exclude the person from later runs, mark their models, and list the copies of their data.

    With `lost_key`, this withdrawal takes the place of one whose key is lost.
    """
    workspace = registry.workspace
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
    lost = _withdrawal_to_replace(workspace, found["in_current_cohort"]) if lost_key else None
    token = token_for(workspace, Roster.of(data_paths(workspace)[COHORT]).studies, subject)

    def withdrawal(ledger: Ledger) -> Event | None:
        earlier = ledger.withdrawals.get(token)
        if earlier and (not lost or "replaces" in earlier.details):
            return None
        found.update(find_subject(registry, subject))  # a model may have been registered since
        marked = [(model["name"], model["version"]) for model in found["models"]]
        return withdrawal_event(reason, token, marked, lost)

    registry.append(withdrawal)
    record_listed_withdrawals(registry)
    sync_withdrawals(workspace)
    still_lost = lost_withdrawals(workspace)
    if lost and key_file(workspace, lost) not in {key_file(workspace, t) for t in still_lost}:
        # Or `dvc pull` would go on asking for it.
        Path(f"{key_file(workspace, lost)}.dvc").unlink(missing_ok=True)
    return found | {
        "withdrawn": True,
        "commit": str(MARKER),
        "copies": remaining_copies(registry, found),
        "lost": len(still_lost),
    }


def _withdrawal_to_replace(workspace: Path, is_in_cohort: bool) -> str:
    if not (lost := lost_withdrawals(workspace)):
        raise UserError("No withdrawal has lost its key. Leave --lost-key out.")
    if is_in_cohort:  # so they are none of those whom that cohort left out
        described = json.loads((data_paths(workspace)[COHORT] / DESCRIPTION).read_bytes())
        lost = [token for token in lost if token not in described["provenance"]["withdrawals"]]
    if not lost:
        raise UserError(
            "That person is in a cohort assembled after the withdrawals whose key is lost, so is "
            "not one of them. Check the id or, for a new withdrawal, leave --lost-key out."
        )
    return lost[0]


def _side(registry: Registry, version: Version, subject: str | None) -> str:
    if subject is None:
        return UNKNOWN
    try:
        split = load(registry, version).manifest.lineage["parameters"]["split"]
    except DamagedBundleError:
        return UNKNOWN
    (tested,) = is_test_person(np.array([subject]), split["test_fraction"], split["salt"])
    return "test" if tested else "training"
