"""`recalibrate`: from a site's file to a challenger in the registry, or to a bundle's folder."""

import tempfile
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from trajecta.audit.training_cohort import training_cohort
from trajecta.bundle.store import Bundle, make_bundle
from trajecta.cohort.storage import save_cohort
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.installation import describe_environment
from trajecta.locations import find_workspace
from trajecta.metrics.performance import compare
from trajecta.reading.source import Source
from trajecta.registry.code import describe_code
from trajecta.registry.comparison import RESAMPLES
from trajecta.registry.consent import bundle_notice, record_listed_withdrawals
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import COHORT, SITE
from trajecta.registry.refs import load
from trajecta.registry.registration import CARDS, register_bundle
from trajecta.registry.rosters import trained_people
from trajecta.registry.runs import PATCH, RunRecord, finish_run, start_run
from trajecta.registry.sites import FILES
from trajecta.registry.standing import standings
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import known_withdrawals, without_people, without_withdrawn
from trajecta.report.evidence import as_numbers
from trajecta.report.rendering import render
from trajecta.training.recalibration import ORIGINAL, RECALIBRATED, RECALIBRATION, recalibrate
from trajecta.workspace.first_study import by_name, source_for
from trajecta.workspace.scaffold import copy_contents

TRAINED_ON = "were training people"


def recalibrate_model(
    parent: Bundle, site: Cohort, file: Path, reading: dict[str, Any], out: Path | None
) -> dict[str, Any]:
    """Fit `parent` to `site`, which was read from `file`. Registers it, unless `out` is given."""
    try:
        registry = Registry(find_workspace())
    except UserError:
        if not out:
            raise UserError(
                "Outside a workspace there is no registry to put the model in. Give --out DIR."
            ) from None
        registry = None
    everyone, lineage = len(site.offsets) - 1, dict(parent.manifest.lineage)
    if registry:
        tokens = list(known_withdrawals(registry.workspace))
        _require_consent(registry, parent)
        site = without_withdrawn(registry.workspace, tokens, site)
        lineage[COHORT] = lineage[COHORT] | {"withdrawals": tokens}  # none concerns either's people
    consenting = len(site.offsets) - 1
    if (trained_on := training_cohort(parent.manifest)) and consenting:
        site = without_people(site, trained_people(parent.manifest, trained_on, site), TRAINED_ON)
    left_out = {"withdrawn": everyone - consenting, "training": consenting - len(site.offsets) + 1}
    if site.visits.empty:
        raise UserError(
            "Everyone in the file was trained on, or has withdrawn. Recalibration needs other "
            "people. To learn from their later visits, use `trajecta add` and `trajecta run`."
        )

    found = recalibrate(parent, site)
    figures = compare(found.held_out, RESAMPLES, references=(ORIGINAL,))
    files = by_name(map(Path, source_for(file, reading, str).paths))
    record = found.bundle.manifest.lineage[RECALIBRATION] | {"site_sha256": _digest(files)}
    code, patch = {"commit": None, "uncommitted": None, **describe_environment()}, b""
    data = {name: own for name, own in lineage.get("data", {}).items() if name != SITE}
    if registry and not out:
        code, patch = describe_code(registry.workspace)
        source = source_for(file, reading, lambda path: Path(path).resolve().name)
        data[SITE] = _keep(registry.workspace, site, files, source)
    lineage = {key: own for key, own in lineage.items() if key not in ("run", "experiment")}
    lineage |= {RECALIBRATION: record, "code": code, "data": data}
    bundle = make_bundle(replace(found.bundle.manifest, lineage=lineage), found.bundle.files)

    result: dict[str, Any] = record | {
        "name": bundle.manifest.name,
        "simulated": bundle.manifest.simulated,
        "left_out": left_out,
        "overlap_checked": trained_on is not None,
        "figures": {name: as_numbers(figures[name]) for name in (ORIGINAL, RECALIBRATED)},
    }
    if out:
        bundle.write(out)
        return result | {"digest": bundle.digest, "folder": str(out), "summary": f"Wrote {out}."}
    assert registry
    card = render("recalibrated_card.md", manifest=bundle.manifest, record=record, figures=figures)
    return result | _register(registry, bundle, card, patch) | {SITE: _folder(data[SITE])}


def _require_consent(registry: Registry, parent: Bundle) -> None:
    """Only the original counts: a new fit keeps nothing of an earlier site's."""
    if record := parent.manifest.lineage.get(RECALIBRATION):
        original = registry.read().with_digest(record["parent"]["digest"])
        parent = load(registry, original) if original else parent
    if notice := bundle_notice(registry, parent):
        raise UserError(f"It was not recalibrated. {notice}")


def _digest(files: dict[str, Path]) -> str:
    """Of all the contents in order, which for one file is that file's SHA-256."""
    digest = sha256()
    for path in files.values():
        for file in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _folder(digest: str) -> str:
    """Directly under data/, where git ignores all but its .dvc file."""
    return f"data/site-{digest[:8]}"


def _keep(workspace: Path, site: Cohort, files: dict[str, Path], source: Source) -> str:
    """Copy the site's data into the workspace, track it, and return its DVC hash."""
    if any(workspace.resolve().is_relative_to(file) for file in files.values()):
        raise UserError("The site's folder holds the workspace. Give the site's files alone.")
    provenance = {"source": source.model_dump(mode="json", exclude_defaults=True)}
    with (
        tempfile.TemporaryDirectory(dir=workspace / "data", prefix=".writing-") as scratch,
        open_data(workspace) as data,
    ):
        staged = Path(scratch, "site")
        save_cohort(replace(site, provenance=provenance), staged)
        for name, original in files.items():
            copy_contents(original, staged / FILES / name)
        digest = data.hash_of(staged, keep=True)
        if not (folder := workspace / _folder(digest)).exists():
            staged.rename(folder)
        data.track(folder)
    return digest


def _register(registry: Registry, bundle: Bundle, card: bytes, patch: bytes) -> dict[str, Any]:
    manifest = bundle.manifest
    record_listed_withdrawals(registry)
    label = f"{manifest.name}.{manifest.contract['model']}"
    files = {f"{CARDS}/{label}.md": card} | ({PATCH: patch} if patch else {})
    lineage = {key: manifest.lineage[key] for key in ("code", "data", RECALIBRATION)}
    run = start_run(
        registry, RunRecord({label: bundle}, lineage, manifest.metrics, files, "recalibrate")
    )
    finish_run(registry, run)
    return standings(registry, [register_bundle(registry, bundle).digest])[manifest.name]
