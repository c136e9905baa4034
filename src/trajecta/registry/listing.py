"""What `models list` and `models show` say."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from trajecta.bundle.store import Manifest, read_bundle
from trajecta.registry.ledger import Ledger, Version
from trajecta.registry.refs import is_folder, load, resolve
from trajecta.registry.store import Registry


def summarise(manifest: Manifest) -> dict[str, Any]:
    scores = manifest.metrics.get("cv", {})
    return {
        "family": manifest.contract.get("model", manifest.kind),
        "cv_brier": scores.get("brier"),
        "cv_auc": scores.get("auc"),
        "marks": ["simulated"] * manifest.simulated + ["holds training rows"] * manifest.holds_rows,
    }


def list_versions(registry: Registry) -> list[dict[str, Any]]:
    ledger = registry.settle()
    return [_facts(ledger, version) for version in ledger.versions]


def describe_model(ref: str) -> dict[str, Any]:
    if is_folder(ref):
        bundle = read_bundle(Path(ref))
        own = {"digest": bundle.digest, "card": None}
        return asdict(bundle.manifest) | summarise(bundle.manifest) | own
    registry = Registry()
    ledger = registry.settle()
    version = resolve(ledger, ref)
    with registry.fetched(version.run, f"{version.path}.md") as path:
        card = path.read_text("utf-8") if path.exists() else None
    return asdict(load(registry, version).manifest) | _facts(ledger, version) | {"card": card}


def _facts(ledger: Ledger, version: Version) -> dict[str, Any]:
    since = ["signed"] * bool(version.signature) + ["consent withdrawn"] * bool(version.withdrawals)
    return {
        **ledger.standing(version),
        **{key: getattr(version, key) for key in ("kind", "registered", "digest", "run")},
        **version.summary,
        "marks": version.summary.get("marks", []) + since,
    }
