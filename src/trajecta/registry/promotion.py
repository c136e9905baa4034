"""Changing what is live, and signing a version. Each is one entry in the ledger."""

import shutil
import tempfile
from collections.abc import Collection
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from trajecta.bundle.signing import SIGNATURE, sign_bundle
from trajecta.bundle.store import read_bundle
from trajecta.errors import UserError
from trajecta.registry.consent import record_listed_withdrawals
from trajecta.registry.eligibility import OVERRIDABLE, design_bar, rows_bar
from trajecta.registry.gate import Check, Gate, Subject
from trajecta.registry.ledger import CHAMPION, Event, Ledger, Version
from trajecta.registry.refs import is_folder, resolve, stored
from trajecta.registry.store import Registry


def promote(registry: Registry, ref: str, reason: str, overrides: Collection[str] = ()) -> Event:
    """Make `ref` champion if it passes the gate. A bundle folder is registered first."""
    _require_reason(reason)
    record_listed_withdrawals(registry)
    chosen = _from_folder(registry, Path(ref)) if is_folder(ref) else resolve(registry.read(), ref)

    def promotion(ledger: Ledger) -> Event:
        # Asked again after another writer's entry, so the gate faces the champion it replaces.
        version, champion = resolve(ledger, chosen.ref), ledger.model(chosen.name).champion
        if version == champion:
            raise UserError(
                f"{version.ref} is already the champion. `trajecta models list` shows the others."
            )
        checks = _gate(registry, version, champion).for_promotion(overrides)
        return _handover("promote", reason, version, champion, checks)

    event = registry.append(promotion)
    assert event
    return event


def rollback(registry: Registry, name: str, reason: str, overrides: Collection[str] = ()) -> Event:
    """Restore the champion before this one. Rolling back again goes further back."""
    _require_reason(reason)
    live = list(record_listed_withdrawals(registry).model(name).champions)

    def restoration(ledger: Ledger) -> Event:
        model = ledger.model(name)
        if model.champions != live:  # or two people undoing one promotion would undo two
            raise UserError(f"Someone has just changed {name}. See `trajecta models history`.")
        if len(live) < 2:
            raise UserError(f"{name} has no earlier champion to go back to.")
        version = model.versions[live[-2]]
        checks = _gate(registry, version, model.champion).for_rollback(overrides)
        return _handover("rollback", reason, version, model.champion, checks)

    event = registry.append(restoration)
    assert event
    return event


def sign(registry: Registry, ref: str, private_key: Path) -> Version:
    """Sign a registered version, store the signature with it, and record its hash."""
    version = resolve(registry.read(), ref)
    with stored(registry, version) as (_, bundle), tempfile.TemporaryDirectory() as scratch:
        bundle.write(Path(scratch, "bundle"))
        signature = sign_bundle(Path(scratch, "bundle"), private_key)
        details = {"signature": sha256(signature.read_bytes()).hexdigest()}
        with registry.uploading(version.run) as artifacts:
            folder = artifacts / version.path
            folder.mkdir(parents=True)
            shutil.copyfile(signature, folder / SIGNATURE)
    event = Event("sign", "signed with a key", version.name, version.version, details=details)
    registry.append(lambda _: event)
    return version


def _gate(registry: Registry, version: Version, champion: Version | None) -> Gate:
    return Gate(registry, Subject.of(version), Subject.of(champion) if champion else None)


def _require_reason(reason: str) -> None:
    if not reason.strip():
        raise UserError("--reason is empty. Say why, for whoever reads the ledger later.")


def _from_folder(registry: Registry, folder: Path) -> Version:
    from trajecta.registry.registration import register_bundle

    bundle = read_bundle(folder)
    # Before it is stored, so that training rows never reach a shared registry by mistake.
    for check, bar in (("design", design_bar(bundle)), ("rows", rows_bar(bundle))):
        if bar:
            raise UserError(f"{folder} was refused.\n  {check} failed: {bar}")
    return register_bundle(registry, bundle)


def _handover(
    action: str, reason: str, version: Version, champion: Version | None, checks: list[Check]
) -> Event:
    if failed := [check for check in checks if check.result == "failed"]:
        lines = [f"{version.ref} was refused."]
        lines += [f"  {check.name} failed: {check.finding}" for check in failed]
        if all(check.name in OVERRIDABLE for check in failed):
            flags = " ".join(f"--override {check.name}" for check in failed)
            lines.append(f"To go ahead anyway, add {flags}. The ledger will record it.")
        raise UserError("\n".join(lines))
    details = {"replaced": champion and champion.version, "checks": list(map(asdict, checks))}
    return Event(action, reason, version.name, version.version, CHAMPION, details)
