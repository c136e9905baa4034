"""Giving bundles versions. A version exists once the ledger records it."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from trajecta.bundle.store import Bundle
from trajecta.cohort.storage import DESCRIPTION
from trajecta.errors import UserError
from trajecta.locations import home_workspace
from trajecta.registry.code import describe_code
from trajecta.registry.consent import record_listed_withdrawals
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import (
    COHORT,
    MEMORY_STAGES,
    REGISTERED_FROM,
    SOURCES,
    data_paths,
)
from trajecta.registry.eligibility import bar_to_champion
from trajecta.registry.ledger import CHALLENGER, CHAMPION, Event, Ledger, Model, Version
from trajecta.registry.listing import summarise
from trajecta.registry.mirror import EXISTS, MISSING, TRAINED_TAG, with_retries
from trajecta.registry.mlflow_models import BUNDLE, model_path, write_model
from trajecta.registry.repair import repair_if_damaged
from trajecta.registry.runs import LINEAGE, PATCH, RunRecord, finish_run, run_that_made, start_run
from trajecta.registry.stamping import stamp_bundle, training_stages, version_lineage
from trajecta.registry.standing import standings
from trajecta.registry.store import Registry

CARDS = "model_cards"


def register_run(
    registry: Registry,
    bundles: Mapping[str, Bundle],
    chosen: list[str],
    metrics: Mapping[str, Any],
    files: Mapping[str, bytes],
) -> dict[str, dict[str, Any]]:
    """Record a pipeline run that made `bundles`, and register those labelled in `chosen`."""
    _require_consent(record_listed_withdrawals(registry), bundles, chosen)
    record = _describe_run(registry.workspace, bundles, chosen, metrics, files)
    run, lineage = start_run(registry, record), record.lineage
    digests = []
    for label in chosen:
        bundle, card = bundles[label], files.get(f"{CARDS}/{label}.md")
        if version := _version_of(registry.read(), bundle):
            repair_if_damaged(registry, version, bundle)
            registry.append(partial(_nomination, version, bundle))
        else:
            version = _register(registry, bundle, run, lineage, card, nominate=True)
        digests.append(version.digest)
    finish_run(registry, run)
    return standings(registry, digests)


def track_experiment(
    workspace: Path,
    experiment: dict[str, Any],
    bundles: Mapping[str, Bundle],
    chosen: list[str],
    metrics: Mapping[str, Any],
    files: Mapping[str, bytes],
) -> None:
    """Log a run with its `name` and `overrides` to MLflow. The ledger is only read."""
    registry = Registry(home_workspace(workspace))
    _require_consent(registry.read(), bundles, chosen)
    record = _describe_run(workspace, bundles, chosen, metrics, files)
    lineage = record.lineage | {"experiment": experiment}
    finish_run(
        registry, start_run(registry, replace(record, lineage=lineage, name=experiment["name"]))
    )


def register_bundle(registry: Registry, bundle: Bundle) -> Version:
    """Register a folder's bundle as a version with no alias, under its own run if that is known."""
    if known := _version_of(registry.read(), bundle):
        return known
    name, kind = bundle.manifest.name, bundle.manifest.kind
    if not name.isidentifier() or kind not in ("risk", *MEMORY_STAGES):
        raise UserError(f"A bundle named {name!r}, of kind {kind!r}, cannot be registered.")
    card = None
    if made := run_that_made(registry, bundle):
        run, label = made
        with registry.fetched(run, LINEAGE) as path:
            lineage = json.loads(path.read_bytes())
        with registry.fetched(run, f"{CARDS}/{label}.md") as path:
            card = path.read_bytes() if path.exists() else None
    else:  # from elsewhere: this workspace's code and data say nothing about it
        own = bundle.manifest.lineage
        lineage = {"code": own.get("code", {"commit": None}), "data": own.get("data", {})}
        record = RunRecord(
            {name: bundle}, lineage, bundle.manifest.metrics, {}, f"{name} from a folder"
        )
        run = start_run(registry, record)
        finish_run(registry, run)
    return _register(registry, bundle, run, lineage, card, nominate=False)


def _require_consent(ledger: Ledger, bundles: Mapping[str, Bundle], chosen: list[str]) -> None:
    for label in chosen:
        if _ignored_withdrawals(ledger, bundles[label]):
            raise UserError(
                f"Someone has withdrawn consent since {label} was trained, so it was not "
                "registered. `trajecta run` trains it again without them."
            )


def _describe_run(
    workspace: Path,
    bundles: Mapping[str, Bundle],
    chosen: list[str],
    metrics: Mapping[str, Any],
    files: Mapping[str, bytes],
) -> RunRecord:
    code, patch = describe_code(workspace)
    lineage = {"code": code, "data": _data_hashes(workspace, bundles)}
    lineage["environments"] = _environments(workspace, bundles)
    winners = ", ".join(label.replace(".", ": ") for label in chosen if "." in label)
    name = f"{winners} at {(code['commit'] or 'no commit')[:9]}" + " with changes" * bool(patch)
    return RunRecord(bundles, lineage, metrics, {**files, PATCH: patch} if patch else files, name)


def _register(
    registry: Registry,
    bundle: Bundle,
    run: str,
    lineage: dict[str, Any],
    card: bytes | None,
    nominate: bool,
) -> Version:
    name = bundle.manifest.name
    added = version_lineage(bundle, run, lineage)
    number, path = _reserve_version(registry, bundle, run, added)
    stamped = stamp_bundle(bundle, number, run, lineage)
    manifest = stamped.manifest
    with registry.uploading(run) as artifacts:
        described = write_model(stamped, artifacts / model_path(path))
        if card:
            card = _stamp_card(card, stamped)
            (artifacts / f"{path}.md").write_bytes(card)

    def registration(ledger: Ledger) -> Event | None:
        if _version_of(ledger, bundle):
            return None
        details = {
            "kind": manifest.kind,
            "digest": stamped.digest,
            "trained": bundle.digest,
            "run": run,
            "path": path,
            "mlflow_files": described,
            "data": added["data"],
            "summary": summarise(manifest),
            "card": card and sha256(card).hexdigest(),
            "withdrawals": _ignored_withdrawals(ledger, bundle),
        }
        alias = _alias_for(ledger.models.get(name, Model()), bundle) if nominate else None
        reason = "made by a pipeline run" if nominate else "registered from a folder"
        if recalibration := manifest.lineage.get("recalibration"):
            alias, reason = CHALLENGER, f"recalibrated from {recalibration['parent']['ref']}"
        return Event("register", reason, name, number, alias, details)

    registry.append(registration)
    registered = _version_of(registry.read(), bundle)
    assert registered
    if registered.version != number:  # someone else registered the same bundle meanwhile
        with registry.mlflow() as client:
            with_retries(client.delete_model_version, name, number, unless=MISSING)
    return registered


def _reserve_version(
    registry: Registry, bundle: Bundle, run: str, added: dict[str, Any]
) -> tuple[str, str]:
    """A number from MLflow and a path. Those of an interrupted attempt are taken up again."""
    name = bundle.manifest.name
    tags = {
        TRAINED_TAG: bundle.digest,
        "git.commit": str(added["code"]["commit"]),
        **{f"dvc.{key}": digest for key, digest in added["data"].items()},
    }
    taken = registry.read().models.get(name, Model()).versions
    with registry.mlflow() as client:
        with_retries(client.create_registered_model, name, unless=EXISTS)
        root = client.get_run(run).info.artifact_uri
        if registry.embedded:
            root = registry.embedded.model_uri(run, "")
        begun = client.search_model_versions(f"run_id = '{run}'")
        reserved = next((v for v in begun if v.tags.get(TRAINED_TAG) == bundle.digest), None)
        # MLflow counts from 1 again if the model was deleted there.
        while reserved is None or str(reserved.version) in taken:
            source = f"{root}/models/{name}-{secrets.token_hex(4)}"
            reserved = with_retries(client.create_model_version, name, source, run, tags=tags)
    return str(
        reserved.version
    ), f"models/{name}-{str(reserved.source).rpartition('-')[2]}/{BUNDLE}"


def _stamp_card(card: bytes, bundle: Bundle) -> bytes:
    title, _, body = card.partition(b"\n")
    manifest = bundle.manifest
    stamp = f"Registered as `{manifest.ref}`, digest `{bundle.digest}`."
    return b"\n".join([title, b"", stamp.encode(), body])


def _data_hashes(workspace: Path, bundles: Mapping[str, Bundle]) -> dict[str, str]:
    """Of what is on disk: inside a run, dvc.lock may still describe the run before."""
    paths = data_paths(workspace)
    with open_data(workspace) as data:
        hashes = {
            name: data.hash_of(paths[name], keep=name == COHORT)
            for name in REGISTERED_FROM
            if name not in SOURCES and paths[name].exists()
        }
    for bundle in bundles.values():
        if made_from := bundle.manifest.lineage.get(COHORT):
            described = json.loads((paths[COHORT] / DESCRIPTION).read_bytes())["provenance"]
            if any(described.get(key) != value for key, value in made_from.items()):
                raise UserError(
                    f"The cohort has changed since {bundle.manifest.name} was trained. "
                    "Use `trajecta run`."
                )
            hashes |= {name: made_from[name] for name in SOURCES if name in made_from}
    return hashes


def _environments(workspace: Path, bundles: Mapping[str, Bundle]) -> dict[str, Any]:
    """The software of each stage that trained one of `bundles`, as that stage recorded it."""
    folder = data_paths(workspace)["environments"]
    stages = {stage for bundle in bundles.values() for stage in training_stages(bundle)}
    files = (folder / f"{stage}.json" for stage in sorted(stages))
    return {file.stem: json.loads(file.read_bytes()) for file in files if file.exists()}


def _version_of(ledger: Ledger, bundle: Bundle) -> Version | None:
    versions = ledger.models.get(bundle.manifest.name, Model()).versions.values()
    return next((v for v in versions if bundle.digest in (v.trained, v.digest)), None)


def _ignored_withdrawals(ledger: Ledger, bundle: Bundle) -> list[int]:
    """The entries of withdrawals that came after the bundle's cohort was assembled."""
    if bundle.manifest.kind != "risk":
        return []
    honoured = bundle.manifest.lineage.get(COHORT, {}).get("withdrawals", ())
    return [entry.number for token, entry in ledger.withdrawals.items() if token not in honoured]


def _alias_for(model: Model, bundle: Bundle) -> str:
    return CHALLENGER if model.champion or bar_to_champion(bundle) else CHAMPION


def _nomination(version: Version, bundle: Bundle, ledger: Ledger) -> Event | None:
    """Going back to earlier settings makes their version the challenger again."""
    model = ledger.models[version.name]
    if model.alias_of(version.version):
        return None
    reason = "made again by a pipeline run"
    return Event("nominate", reason, version.name, version.version, _alias_for(model, bundle))
