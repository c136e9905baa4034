"""From a prediction or a model back to its code and data, and from data on to its models."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from trajecta.bundle.store import MANIFEST, Bundle, read_bundle
from trajecta.errors import UserError
from trajecta.inference.prediction_log import DIGEST_IN_ID, PredictionLog, log_path
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import RAW, UPSTREAM
from trajecta.registry.ledger import Ledger, Version
from trajecta.registry.refs import is_folder, load, open_model, resolve
from trajecta.registry.runs import PATCH
from trajecta.registry.store import Registry

PREDICTION_ID = re.compile(rf"([0-9a-f]{{{DIGEST_IN_ID}}})-[0-9a-f]{{16}}-\d+")
HASH = re.compile(r"([0-9a-f]{8,64})(\.dir)?")


def trace(registry: Registry, target: str, log: Path | None = None) -> dict[str, Any]:
    """`target` is a REF, a prediction id, a bundle's digest, or data: its hash or its path."""
    ledger, path = registry.read(), Path(target)
    if parts := PREDICTION_ID.fullmatch(target):
        return _prediction(registry, ledger, target, parts[1], log or log_path())
    if (path / MANIFEST).is_file():
        bundle = read_bundle(path)
        return _model(registry, ledger, _with_digest(ledger, bundle.digest), bundle)
    if target not in ledger.models:
        if parts := HASH.fullmatch(target.lower()):
            if version := _with_digest(ledger, parts[1]):
                return _model(registry, ledger, version, load(registry, version))
            return _users(registry, ledger, parts[1])
        if path.exists():
            with open_data(registry.workspace) as data:
                return _users(registry, ledger, data.hash_now(path))
    if is_folder(target):
        raise UserError(f"{target!r} is not a model, a prediction id, a hash or a path.")
    version = resolve(ledger, target)
    return _model(registry, ledger, version, load(registry, version))


def whose_input(traced: dict[str, Any], visits: Path) -> str | None:
    """The person in the file whose history has the keyed hash that the prediction logged."""
    from trajecta.reading import read_file

    logged, log = traced.get("prediction", {}), PredictionLog.from_environment()
    if "input" not in logged:
        raise UserError("--input needs a prediction id whose line is in the log. See --log.")
    if logged["key"] != log.key_id:
        raise UserError(
            "That prediction was logged with another key. Set TRAJECTA_AUDIT_KEY to it."
        )
    bundle = open_model("{name}/{version}".format(**traced["model"]))
    histories = read_file(visits, measures=bundle.manifest.contract["measures"]).histories
    people = dict(zip(log.input_hashes(bundle, histories), histories.subjects, strict=True))
    return people.get(logged["input"])


def _with_digest(ledger: Ledger, start: str) -> Version | None:
    matches = (
        v for v in ledger.versions if any(d.startswith(start) for d in (v.digest, v.trained))
    )
    return next(matches, None)


def _prediction(
    registry: Registry, ledger: Ledger, name: str, digest: str, log: Path
) -> dict[str, Any]:
    """The id itself names the model, so one whose log line is elsewhere can still be traced."""
    if not (version := _with_digest(ledger, digest)):
        raise UserError(
            f"Prediction {name} was made by a bundle, digest {digest}..., that is not in this "
            "registry. Trace that bundle's folder, or set MLFLOW_TRACKING_URI to its registry."
        )
    prediction: dict[str, Any] = {"id": name, "logged": False}
    if log.exists():
        opening = f'{{"id": "{name}"'.encode()
        with log.open("rb") as lines:
            line = next((line for line in lines if opening in line), None)
        if line:  # a container's log may put a prefix before it
            text = line[line.index(opening) :].decode(errors="replace")
            try:
                prediction |= json.JSONDecoder().raw_decode(text)[0] | {"logged": True}
            except ValueError:
                raise UserError(f"The line of {name} in {log} is damaged.") from None
    return {"prediction": prediction} | _model(registry, ledger, version, load(registry, version))


def _model(
    registry: Registry, ledger: Ledger, version: Version | None, bundle: Bundle
) -> dict[str, Any]:
    manifest = (load(registry, version) if version else bundle).manifest
    lineage = manifest.lineage
    hashes = {key: value for key, value in lineage.get("cohort", {}).items() if key == RAW}
    hashes |= lineage.get("data", {})
    order = [*(name for name in UPSTREAM if name in hashes), *hashes.keys() - set(UPSTREAM)]
    raw_files, patch, events = None, None, []
    if RAW in hashes:
        with open_data(registry.workspace) as data:
            raw_files = data.files(hashes[RAW])
    if version:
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
            "digest": version.digest if version else bundle.digest,
            "simulated": manifest.simulated,
            "withdrawals": len(version.withdrawals) if version else None,
        },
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
    """As a Mermaid flowchart. File names are left out, since they can be people's ids."""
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
    node("run", "MLflow run", traced["run"] or "not registered", to="model")
    ref = f"{model['name']}/{model['version']}" if model["version"] else model["name"]
    prediction = traced.get("prediction")
    node("model", ref, model["alias"], model["digest"][:12], to=prediction and "prediction")
    if prediction:
        node("prediction", "prediction", prediction["id"], prediction.get("time"))
    return "\n".join(lines)
