"""Whether a model used someone who has withdrawn consent.

The ledger marks such versions. It can be older than conf/base/withdrawals.txt, as after a restore,
so a withdrawal that only that file lists counts too.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from trajecta.bundle.store import MANIFEST, Bundle
from trajecta.errors import UserError
from trajecta.registry.data_sets import COHORT, SITE
from trajecta.registry.ledger import Event, Ledger, Version
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import listed_withdrawals, withdrawn_among


def withdrawal_notice(registry: Registry, ledger: Ledger, version: Version) -> str | None:
    """A sentence for the user if the version used someone who has withdrawn. Changes nothing."""
    if version.withdrawals or _used(registry, version, unrecorded_withdrawals(registry, ledger)):
        return f"{version.ref} used someone who has withdrawn consent. {_way_out(version.data)}"
    return None


def bundle_notice(registry: Registry, bundle: Bundle) -> str | None:
    """Like `withdrawal_notice`, for a bundle from a folder, which may not be registered."""
    ledger, manifest = registry.read(), bundle.manifest
    if version := ledger.with_digest(bundle.digest):
        return withdrawal_notice(registry, ledger, version)
    tokens = [*ledger.withdrawals, *unrecorded_withdrawals(registry, ledger)]
    data = manifest.lineage.get("data", {})
    if _may_have_used(registry, manifest.lineage, data, tokens):
        notice = f"This {manifest.name} may have used someone who has withdrawn consent."
        return f"{notice} {_way_out(data)}"
    return None


def unrecorded_withdrawals(registry: Registry, ledger: Ledger) -> dict[str, str | None]:
    """The part of `listed_withdrawals` that the ledger lacks."""
    try:
        workspace = registry.workspace
    except UserError:  # a team's service needs no workspace
        return {}
    listed = listed_withdrawals(workspace)
    return {token: lost for token, lost in listed.items() if token not in ledger.withdrawals}


def record_listed_withdrawals(registry: Registry) -> Ledger:
    """Add to the ledger the withdrawals that it lacks, marking their versions, and return it."""
    for token, lost in unrecorded_withdrawals(registry, registry.read()).items():
        registry.append(partial(_listed_withdrawal, registry, token, lost))
    return registry.settle()


def withdrawal_event(
    reason: str, token: str, marked: Iterable[tuple[str, str]], replaces: str | None
) -> Event:
    """The ledger's record of a withdrawal. `marked` has the name and number of each version."""
    models: dict[str, list[str]] = {}
    for name, number in marked:
        models.setdefault(name, []).append(number)
    details = {"token": token, "models": models} | ({"replaces": replaces} if replaces else {})
    return Event("withdraw", reason, details=details)


def _way_out(data: dict[str, str]) -> str:
    at_site = " (for a person of its site, `recalibrate` does)" * (SITE in data)
    return (
        f"`trajecta run` trains a model without them{at_site}, and `models promote` puts it live."
    )


def _listed_withdrawal(
    registry: Registry, token: str, lost: str | None, ledger: Ledger
) -> Event | None:
    if token in ledger.withdrawals:
        return None
    marked = [(v.name, v.version) for v in ledger.versions if _used(registry, v, [token])]
    return withdrawal_event("listed in the workspace's withdrawals", token, marked, lost)


def _used(registry: Registry, version: Version, tokens: Iterable[str]) -> bool:
    if version.kind != "risk" or not tokens:
        return False
    lineage = {}
    with (
        registry.fetched(version.run, f"{version.path}/{MANIFEST}") as manifest,
        suppress(OSError, ValueError, KeyError),  # deleted or damaged: its cohort still tells
    ):
        lineage = json.loads(manifest.read_bytes())["lineage"]
    return _may_have_used(registry, lineage, version.data, tokens)


def _may_have_used(
    registry: Registry, lineage: dict[str, Any], data: dict[str, str], tokens: Iterable[str]
) -> bool:
    later = frozenset(tokens).difference(lineage.get(COHORT, {}).get("withdrawals", ()))
    cohorts = [data.get(COHORT), *([data[SITE]] if SITE in data else [])]
    try:
        return bool(later) and any(_may_hold(registry.workspace, own, later) for own in cohorts)
    except UserError:  # without the workspace or the key, nothing clears the model
        return True


@lru_cache  # the service asks at every poll
def _may_hold(workspace: Path, cohort: str | None, tokens: frozenset[str]) -> bool:
    from trajecta.registry.data import open_data
    from trajecta.registry.rosters import stored_roster

    with open_data(workspace) as data:
        roster = stored_roster(data, cohort)
    return not roster or bool(
        withdrawn_among(workspace, list(tokens), roster.studies, roster.subjects)
    )
