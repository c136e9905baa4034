"""What registration adds to a trained bundle: its number, and its run's code and data."""

from dataclasses import replace
from typing import Any

from trajecta.bundle.store import Bundle, make_bundle
from trajecta.registry.data_sets import MEMORY_STAGES, SITE, UPSTREAM


def stamp_bundle(bundle: Bundle, number: str, run: str, lineage: dict[str, Any]) -> Bundle:
    """The bundle as version `number` stores it. `lineage` is the run's lineage.json."""
    added = version_lineage(bundle, run, lineage)
    manifest = replace(bundle.manifest, version=number, lineage=bundle.manifest.lineage | added)
    return make_bundle(manifest, bundle.files)


def version_lineage(bundle: Bundle, run: str, lineage: dict[str, Any]) -> dict[str, Any]:
    """The part of a run's lineage that concerns one bundle.

    The commit is the run's. The software is that of the bundle's training, which may be older.
    """
    recorded, kind = lineage.get("environments", {}), bundle.manifest.kind
    own = {stage: recorded[stage] for stage in training_stages(bundle) if stage in recorded}
    first: dict[str, Any] = next(iter(own.values()), {})
    others = {stage: software for stage, software in own.items() if software != first}
    made_from = (*UPSTREAM, SITE) if kind == "risk" else (f"{MEMORY_STAGES[kind]}_bundle",)
    return {
        "run": run,
        "code": lineage["code"] | first | ({"other_members": others} if others else {}),
        "data": {key: lineage["data"][key] for key in made_from if key in lineage["data"]},
    } | {key: lineage[key] for key in lineage.keys() & {"experiment"}}


def training_stages(bundle: Bundle) -> list[str]:
    """The pipelines that trained the bundle. A blend has one for each member."""
    manifest = bundle.manifest
    if manifest.kind != "risk":
        return [MEMORY_STAGES[manifest.kind]]
    # Sorted, as a manifest's keys are once it has been stored.
    models = sorted(manifest.lineage.get("parameters", {}).get("models", ()))
    return [f"train_{model}" for model in models] + ["forecast"] * ("forecast" in manifest.contract)
