"""What `models compare` says: the gate's findings, and two models' figures. Nothing is changed."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from trajecta.bundle.store import Bundle, read_bundle
from trajecta.errors import UserError
from trajecta.metrics.performance import Predictions, compare
from trajecta.metrics.resampling import count_people
from trajecta.registry.comparison import RESAMPLES, is_recalibrated
from trajecta.registry.gate import Gate, Subject, other_question
from trajecta.registry.ledger import CHALLENGER
from trajecta.registry.refs import is_folder, resolve
from trajecta.registry.runs import LINEAGE, run_that_made
from trajecta.registry.stamping import stamp_bundle
from trajecta.registry.store import Registry
from trajecta.report.evidence import as_numbers


def compare_models(registry: Registry, ref: str, other: str | None) -> dict[str, Any]:
    """`ref` as a replacement for `other`, by default the champion.

    The champion alone stands for its challenger against it.
    """
    ledger, first = registry.read(), _subject(registry, ref)
    model = ledger.models.get(first.name)
    champion = model.champion if model else None
    live = Subject.of(champion) if champion else None
    second = _subject(registry, other) if other else live
    if not other and champion and first.version == champion:
        first = Subject.of(resolve(ledger, f"{first.name}@{CHALLENGER}"))
    gate = Gate(registry, first, second)
    checks = gate.for_promotion(overrides=())
    result: dict[str, Any] = {
        "model": first.ref,
        "against": second and second.ref,
        "passes": all(check.result == "passed" for check in checks),
        "checks": list(map(asdict, checks)),
        "figures": {},
    }
    if second and first.kind == second.kind == "risk" and checks[0].result == "passed":
        pair = first.load(registry), second.load(registry)
        if not other_question(*pair):
            result["figures"] = _figures(gate, *pair)
    return result


def _figures(gate: Gate, first: Bundle, second: Bundle) -> dict[str, Any]:
    """By whose they are. A recalibrated model would serve the cohort too, so both are shown."""
    where = {"site": gate.unseen.at_site} if is_recalibrated(first) else {}
    figures: dict[str, Any] = {}
    for name, predict in (where | {"cohort": gate.unseen.in_cohort}).items():
        try:
            found = predict(first, second)
        except UserError as error:
            figures[name] = {"reason": str(error)}
            continue
        by_model = {"model": found.by_model[first.digest], "against": found.by_model[second.digest]}
        paired = compare(Predictions(found.points, by_model), RESAMPLES, references=("against",))
        figures[name] = {"people": count_people(found.points.person[found.points.weights > 0])}
        figures[name] |= {side: as_numbers(own) for side, own in paired.items()}
    return figures


def _subject(registry: Registry, ref: str) -> Subject:
    """A folder is given the lineage that registering it would."""
    ledger = registry.read()
    if not is_folder(ref):
        return Subject.of(resolve(ledger, ref))
    bundle = read_bundle(Path(ref))
    if version := ledger.with_digest(bundle.digest):
        return Subject.of(version)
    own = bundle.manifest.lineage
    run, lineage = "", {"code": own.get("code", {"commit": None}), "data": own.get("data", {})}
    if ledger.versions and (made := run_that_made(registry, bundle)):
        with registry.fetched(run := made[0], LINEAGE) as path:
            lineage = json.loads(path.read_bytes())
    manifest = bundle.manifest
    return Subject(ref, manifest.name, manifest.kind, bundle=stamp_bundle(bundle, "", run, lineage))
