"""What `models list` and `models show` say."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from trajecta.bundle.store import Manifest, read_bundle
from trajecta.errors import UserError
from trajecta.registry.ledger import Ledger, Version
from trajecta.registry.refs import is_folder, load, resolve
from trajecta.registry.store import Registry


def list_versions(registry: Registry) -> list[dict[str, Any]]:
    ledger = registry.settle()
    rows = []
    for version in ledger.versions:
        try:
            manifest = load(registry, version).manifest
        except UserError:
            manifest = None
        rows.append(_standing(ledger, version, manifest) | _facts(manifest))
    return rows


def describe_model(ref: str) -> dict[str, Any]:
    if is_folder(ref):
        bundle = read_bundle(Path(ref))
        own = {"digest": bundle.digest, "marks": _marks(bundle.manifest), "card": None}
        return asdict(bundle.manifest) | _facts(bundle.manifest) | own
    registry = Registry()
    ledger = registry.settle()
    version = resolve(ledger, ref)
    manifest = load(registry, version).manifest
    with registry.fetched(version.run, f"{version.path}.md") as path:
        card = path.read_text("utf-8") if path.exists() else None
    standing = _standing(ledger, version, manifest)
    return asdict(manifest) | _facts(manifest) | standing | {"card": card}


def _facts(manifest: Manifest | None) -> dict[str, Any]:
    return {
        "family": manifest and manifest.contract.get("model", manifest.kind),
        "metrics": manifest.metrics if manifest else {},
    }


def _standing(ledger: Ledger, version: Version, manifest: Manifest | None) -> dict[str, Any]:
    marks = _marks(manifest) if manifest else ["missing or damaged"]
    marks += ["signed"] * bool(version.signature)
    marks += ["consent withdrawn"] * bool(version.withdrawals)
    return ledger.standing(version) | {
        "kind": version.kind,
        "registered": version.registered,
        "digest": version.digest,
        "run": version.run,
        "marks": marks,
    }


def _marks(manifest: Manifest) -> list[str]:
    return ["simulated"] * manifest.simulated + ["holds training rows"] * manifest.holds_rows
