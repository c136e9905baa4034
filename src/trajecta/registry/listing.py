"""What `models list` and `models show` say."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from trajecta.bundle.store import Manifest, read_bundle
from trajecta.registry.consent import withdrawal_notice
from trajecta.registry.ledger import Ledger, Version
from trajecta.registry.refs import DeletedBundleError, folder_notice, is_folder, load, resolve
from trajecta.registry.store import Registry


def summarise(manifest: Manifest) -> dict[str, Any]:
    """The family, scores and marks that the ledger keeps, so that a list needs no bundles."""
    scores = manifest.metrics.get("cv", {})
    marks = {
        "simulated": manifest.simulated,
        "holds training rows": manifest.holds_rows,
        "recalibrated": "recalibration" in manifest.lineage,
    }
    return {
        "family": manifest.contract.get("model", manifest.kind),
        "cv_brier": scores.get("brier"),
        "cv_auc": scores.get("auc"),
        "marks": [mark for mark, applies in marks.items() if applies],
    }


def list_versions(registry: Registry) -> list[dict[str, Any]]:
    """Each registered version's alias, scores and marks."""
    ledger = registry.read_and_settle()
    return [_facts(registry, ledger, version) for version in ledger.versions]


def describe_model(ref: str) -> dict[str, Any]:
    """A model's manifest, marks and card. For a deleted version, what the ledger has of them."""
    if is_folder(ref):
        bundle = read_bundle(Path(ref))
        facts: dict[str, Any] = summarise(bundle.manifest) | {"digest": bundle.digest, "card": None}
        if notice := folder_notice(bundle):
            facts["marks"].append(notice)
        return asdict(bundle.manifest) | facts
    registry = Registry()
    ledger = registry.read_and_settle()
    version = resolve(ledger, ref)
    with registry.fetched(version.run, f"{version.path}.md") as path:
        card = path.read_text("utf-8", errors="replace") if path.exists() else None
    facts = {**_facts(registry, ledger, version), "card": card}
    try:
        return asdict(load(registry, version).manifest) | facts
    except DeletedBundleError:
        return facts | {"metrics": {}, "marks": [*facts["marks"], "deleted"]}


def _facts(registry: Registry, ledger: Ledger, version: Version) -> dict[str, Any]:
    since = ["signed"] * bool(version.signature)
    since += ["consent withdrawn"] * bool(withdrawal_notice(registry, ledger, version))
    return {
        **ledger.standing(version),
        **{key: getattr(version, key) for key in ("kind", "registered", "digest", "run")},
        **version.summary,
        "marks": version.summary.get("marks", []) + since,
    }
