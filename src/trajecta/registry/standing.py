"""Where the versions that a run made stand now, by the ledger."""

from collections.abc import Collection
from typing import Any

from trajecta.bundle.store import DamagedBundleError
from trajecta.registry.eligibility import bar_to_champion
from trajecta.registry.ledger import CHALLENGER, CHAMPION, Model, Version
from trajecta.registry.refs import load
from trajecta.registry.store import Registry


def standings(registry: Registry, digests: Collection[str]) -> dict[str, dict[str, Any]]:
    """By model: the version with one of `digests`, its alias, and a sentence that says so."""
    ledger = registry.read()
    return {
        version.name: {
            "version": version.version,
            "alias": ledger.models[version.name].alias_of(version.version),
            "digest": version.digest,
            "run": version.run,
            "summary": _summary(registry, ledger.models[version.name], version),
        }
        for version in ledger.versions
        if version.digest in digests
    }


def _summary(registry: Registry, model: Model, version: Version) -> str:
    family = version.summary.get("family") if version.kind == "risk" else None
    subject = version.ref + (f" ({family})" if family else "")
    alias = model.alias_of(version.version)
    if alias == CHAMPION:
        return f"{subject} is the champion."
    subject += " is the challenger" if alias == CHALLENGER else " is not live"
    if bar := bar_to_champion(load(registry, version)):
        return f"{subject} and cannot be promoted: {bar}."
    live = f"{model.champion.ref if model.champion else 'nothing'} stays live"
    try:
        if model.champion:
            load(registry, model.champion)
    except DamagedBundleError:
        live += ", but is damaged and cannot predict (see `trajecta models repair`)"
    return f'{subject}; {live}. To replace it: trajecta models promote {version.ref} --reason "..."'
