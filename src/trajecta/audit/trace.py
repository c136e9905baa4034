"""From a prediction or a model back to its code and data, and from data on to its models."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from trajecta.audit.logs import find_prediction
from trajecta.bundle.store import MANIFEST, Bundle, Manifest, make_bundle, read_bundle
from trajecta.errors import UserError
from trajecta.inference.prediction_log import DIGEST_IN_ID, PredictionLog, log_path
from trajecta.registry.consent import withdrawal_notice
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import RAW, UPSTREAM
from trajecta.registry.ledger import Ledger, Version
from trajecta.registry.refs import REGISTERED, DeletedBundleError, is_folder, load, resolve
from trajecta.registry.runs import LINEAGE, PATCH
from trajecta.registry.stamping import version_lineage
from trajecta.registry.store import Registry

PREDICTION_ID = re.compile(rf"([0-9a-f]{{{DIGEST_IN_ID}}})-[0-9a-f]{{16}}-\d+")
HASH = re.compile(r"([0-9a-f]{8,64})(\.dir)?")


def trace(registry: Registry, target: str, log: Path | None = None) -> dict[str, Any]:
    """The lineage of a REF, prediction id or digest, or the models that used a hash or path."""
    ledger, path = registry.read(), Path(target)
    if parts := PREDICTION_ID.fullmatch(target):
        return _prediction(registry, ledger, target, parts[1], log or log_path())
    if not ((parts := REGISTERED.fullmatch(target)) and parts["name"] in ledger.models):
        if (path / MANIFEST).is_file():
            bundle = read_bundle(path)
            version = ledger.with_digest(bundle.digest)
            return _model(registry, ledger, version or bundle)
        if parts := HASH.fullmatch(target.lower()):
            if version := ledger.with_digest(parts[1]):
                return _model(registry, ledger, version)
            return _users(registry, ledger, parts[1])
        if path.exists():
            with open_data(registry.workspace) as data:
                return _users(registry, ledger, data.hash_now(path))
        if is_folder(target):
            raise UserError(f"{target!r} is not a model, a prediction id, a hash or a path.")
    return _model(registry, ledger, resolve(ledger, target))


def whose_input(registry: Registry, traced: dict[str, Any], visits: Path) -> str | None:
    """The person in the file whose history has the keyed hash that the prediction logged."""
    from trajecta.inference.risk import RiskModel
    from trajecta.reading import read_for_model

    logged, log = traced.get("prediction", {}), PredictionLog.from_environment()
    if "input" not in logged:
        raise UserError("--input needs a prediction id whose line is in the log. See --log.")
    if logged["key"] != log.key_id:
        raise UserError(
            "That prediction was logged with another key. Set TRAJECTA_AUDIT_KEY to it."
        )
    model = traced["model"]
    versions = registry.read().model(model["name"]).versions
    # The hash covers the measures that the bundle read. If it is gone, another version that reads
    # the same ones gives the same hash.
    for version in versions.values() if model["deleted"] else [versions[model["version"]]]:
        with suppress(DeletedBundleError):
            bundle = load(registry, version)
            histories = read_for_model(visits, RiskModel(bundle)).cohort.histories
            people = dict(zip(log.input_hashes(bundle, histories), histories.subjects, strict=True))
            if logged["input"] in people:
                return str(people[logged["input"]])
    if model["deleted"]:
        raise UserError(
            f"Nobody in {visits} matches, but that proves nothing: the bundle that made the "
            "prediction was deleted, and may have read other measures than the versions left."
        )
    return None


def _prediction(
    registry: Registry, ledger: Ledger, name: str, digest: str, log: Path
) -> dict[str, Any]:
    """The id itself names the model, so one whose log line is elsewhere can still be traced."""
    if not (version := ledger.with_digest(digest)):
        raise UserError(
            f"Prediction {name} was made by a bundle, digest {digest}..., that is not in this "
            "registry. Trace that bundle's folder, or set MLFLOW_TRACKING_URI to its registry."
        )
    line = find_prediction(log, name)
    prediction = {"id": name, "logged": bool(line)} | (line or {})
    return {"prediction": prediction} | _model(registry, ledger, version)


def _manifest_of_deleted(registry: Registry, version: Version) -> Manifest:
    """What the ledger and the version's run still record of a bundle that was deleted."""
    documents: dict[str, Any] = {LINEAGE: {}, "parameters.json": {}}
    for name in documents:
        with registry.fetched(version.run, name) as file, suppress(OSError, ValueError):
            documents[name] = json.loads(file.read_bytes())
    recorded, parameters = documents.values()
    family = version.summary.get("family", version.kind)
    own = parameters.get(f"{version.name}.{family}") or parameters.get(version.name)
    lineage: dict[str, Any] = {"parameters": own or {}}
    simulated = "simulated" in version.summary.get("marks", ())
    manifest = Manifest(
        version.kind, version.name, {"model": family}, version.version, simulated, lineage=lineage
    )
    if recorded:
        lineage["recalibration"] = recorded.get("recalibration")
        lineage |= version_lineage(make_bundle(manifest, {}), version.run, recorded)
    return replace(manifest, lineage=lineage | {"run": version.run, "data": version.data})


def _model(registry: Registry, ledger: Ledger, model: Version | Bundle) -> dict[str, Any]:
    version, is_deleted = None, False
    if isinstance(model, Bundle):
        manifest = model.manifest
    else:
        version = model
        try:
            manifest = load(registry, version).manifest
        except DeletedBundleError:
            manifest, is_deleted = _manifest_of_deleted(registry, version), True
    lineage = manifest.lineage
    hashes = {key: value for key, value in lineage.get("cohort", {}).items() if key == RAW}
    hashes |= lineage.get("data", {})
    order = [*(name for name in UPSTREAM if name in hashes), *hashes.keys() - set(UPSTREAM)]
    raw_files, patch, withdrawals, events = None, None, None, []
    if RAW in hashes:
        with open_data(registry.workspace) as data:
            raw_files = data.files(hashes[RAW])
    if version:
        is_marked = bool(withdrawal_notice(registry, ledger, version))
        withdrawals = max(len(version.withdrawals), int(is_marked))
        with registry.fetched(version.run, PATCH) as path:
            patch = path.read_text("utf-8", errors="replace") if path.exists() else None
        events = [
            asdict(entry)
            for entry in ledger.entries_of(version.name)
            if version.version
            in (entry.version, entry.details.get("replaced"), *entry.marked.get(version.name, ()))
        ]
    return {
        "model": {
            "name": manifest.name,
            "version": manifest.version,
            "alias": version and ledger.models[version.name].alias_of(version.version),
            "family": manifest.contract.get("model", manifest.kind),
            "digest": model.digest,
            "simulated": manifest.simulated,
            "withdrawals": withdrawals,
            "deleted": is_deleted,
        },
        "recalibration": lineage.get("recalibration"),
        "run": lineage.get("run"),
        "code": lineage.get("code"),
        "uncommitted_change": patch,
        "parameters": lineage.get("parameters"),
        "data": {name: hashes[name] for name in order},
        "raw_files": raw_files,
        "ledger": events,
    }


def _users(registry: Registry, ledger: Ledger, start: str) -> dict[str, Any]:
    """The models made from data with this hash, or from a folder holding a file that has it."""
    with open_data(registry.workspace) as data:
        matching = {
            digest
            for digest in {
                digest for version in ledger.versions for digest in version.data.values()
            }
            if any(
                held.startswith(start) for held in (digest, *(data.files(digest) or {}).values())
            )
        }
    models = [
        ledger.standing(version)
        | {"through": [name for name, digest in version.data.items() if digest in matching]}
        for version in ledger.versions
        if matching.intersection(version.data.values())
    ]
    return {"hash": start, "models": models}


def diagram(traced: dict[str, Any]) -> str:
    """Draw a trace as a Mermaid flowchart, without file names, which can be people's ids."""
    lines = ["flowchart LR"]

    def node(key: str, *label: object, to: str | None = None) -> None:
        text = "<br>".join(re.sub(r"[^\w ./:+-]", "_", str(part)) for part in label if part)
        lines.append(f'  {key}["{text}"]' + (f" --> {to}" if to else ""))

    if "models" in traced:
        node("data", "data", traced["hash"])
        for number, user in enumerate(traced["models"]):
            node(f"model{number}", f"{user['name']}/{user['version']}", user["alias"])
            lines.append(f"  data --> model{number}")
        return "\n".join(lines)
    model, code, count = traced["model"], traced["code"], len(traced["data"])
    for number, (name, digest) in enumerate(traced["data"].items(), 1):
        node(f"data{number}", name, digest, to=f"data{number + 1}" if number < count else "run")
    if code:
        changed = code.get("uncommitted") and "+ uncommitted change"
        node("code", "git commit", code["commit"], changed, to="run")
    if record := traced["recalibration"]:
        node("parent", record["parent"]["ref"], record["parent"]["digest"][:12], to="run")
    node("run", "MLflow run", traced["run"] or "not registered", to="model")
    ref = f"{model['name']}/{model['version']}" if model["version"] else model["name"]
    prediction = traced.get("prediction")
    node("model", ref, model["alias"], model["digest"][:12], to=prediction and "prediction")
    if prediction:
        node("prediction", "prediction", prediction["id"], prediction.get("time"))
    return "\n".join(lines)
