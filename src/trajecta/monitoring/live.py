"""`monitor`: a workspace's models on its data as it is now, recorded as an MLflow run."""

import json
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from trajecta.audit.training_cohort import training_cohort
from trajecta.bundle.store import Bundle, Manifest
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.monitoring.results import Monitored, page
from trajecta.monitoring.slippage import SLIPPED, Seen, check_slippage
from trajecta.reading.assembly import CohortSettings
from trajecta.registry.code import describe_code
from trajecta.registry.data_sets import RAW, SITE, data_paths
from trajecta.registry.refs import open_model
from trajecta.registry.rosters import Roster, on_training_side, positions_in, stored_cohort
from trajecta.registry.runs import RunRecord, finish_run, start_run
from trajecta.registry.store import Registry
from trajecta.registry.withdrawals import known_withdrawals, origin, without_withdrawn
from trajecta.report.shift import input_shift
from trajecta.training.held_out import require_curves
from trajecta.workspace.configuration import read_configuration
from trajecta.workspace.run import take_snapshots
from trajecta.workspace.scratch import scratch_workspace
from trajecta.workspace.snapshots import catalog_sources, with_snapshots

PAGE, FIGURES = "monitoring.html", "monitoring.json"


def monitor_models(
    registry: Registry, refs: Sequence[str], smallest: int
) -> tuple[dict[str, Any], bytes]:
    """The figures and the page for `refs`, or for every champion that gives a risk."""
    workspace, ledger = registry.workspace, registry.read()
    champions = [own.champion for own in ledger.models.values() if own.champion]
    bundles, skipped = {}, {}
    for ref in refs or [version.ref for version in champions if version.kind == "risk"]:
        bundle = open_model(ref)
        try:
            require_curves(bundle, "monitor")
            bundles[ref] = bundle
        except UserError as error:
            if refs:
                raise
            skipped[ref] = str(error)
    if not bundles:
        raise UserError("\n".join(skipped.values()) or "No risk model is live. Use `trajecta run`.")

    cohort = _cohort_now(workspace)
    found = [_monitor(workspace, *each, cohort, smallest) for each in bundles.items()]
    result: dict[str, Any] = {
        "slipped": any(own.slippage.verdict == SLIPPED for own in found),
        "models": [own.as_json() for own in found],
        "skipped": skipped,
    }
    html, figures = page(found, cohort, skipped), json.dumps(result, indent=2).encode()
    # The same findings are one run, however often the command is repeated.
    lineage = {
        "code": describe_code(workspace)[0],
        "data": {},
        FIGURES: sha256(figures).hexdigest(),
    }
    # A champion's figures keep one name from version to version, so that MLflow can chart them.
    metrics = {own["model" if refs else "name"]: _metrics(own) for own in result["models"]}
    run = start_run(
        registry, RunRecord({}, lineage, metrics, {PAGE: html, FIGURES: figures}, "monitor")
    )
    finish_run(registry, run)
    return result | {"run": run}, html


def _cohort_now(workspace: Path) -> Cohort:
    """Read from the sources, so that `add` need not be followed by `run`."""
    section = read_configuration(workspace)["parameters"].get("cohort")
    settings = CohortSettings.parse(section, "parameters.cohort")
    with scratch_workspace(workspace) as snapshots:
        if catalog_sources(section):
            take_snapshots(workspace, snapshots)
        settings = settings.model_copy(
            update={"sources": with_snapshots(settings.sources, snapshots)}
        )
        cohort = settings.assemble(data_paths(workspace)[RAW])
    return without_withdrawn(workspace, list(known_withdrawals(workspace)), cohort)


def _monitor(workspace: Path, ref: str, bundle: Bundle, cohort: Cohort, smallest: int) -> Monitored:
    model, manifest = RiskModel(bundle, threads=0), bundle.manifest
    model.screen(cohort.histories, cohort.histories.latest)
    seen, notes = _seen(workspace, manifest, require_curves(bundle, "monitor"), cohort)
    slippage = check_slippage(model, cohort, seen, smallest)
    shifts = {}
    if cohort.visits["subject"][slippage.new_visits].nunique() >= smallest:
        visits = cohort.visits[slippage.new_visits].reset_index(drop=True)
        new = replace(cohort, visits=visits, genotypes=None).histories
        # Education and the like may be written at a first visit alone.
        own = cohort.histories
        new = replace(
            new, covariate_names=own.covariate_names, covariates=own.covariates[slippage.new_visits]
        )
        shifts = input_shift(model, new, smallest)
    name = manifest.ref if manifest.version else ref
    return Monitored(name, bundle, slippage, shifts, notes, smallest, cohort.simulated)


def _seen(workspace: Path, manifest: Manifest, task: Task, now: Cohort) -> tuple[Seen, list[str]]:
    """What the model's cohorts held of today's people, with any caveats."""
    subjects, notes = now.histories.subjects, []
    if then := training_cohort(manifest):
        roster = Roster(then.study, set(then.histories.subjects))
        studies = set(then.study.split("+"))
        # While all its own studies are still here under their names, any other is new.
        is_renamed = not studies <= set(now.study.split("+"))
        ids = [
            roster.id_of(study, own) if is_renamed or study in studies else None
            for study, own in (origin(now.study, subject) for subject in subjects)
        ]
        known = Seen.of(then, task, on_training_side(manifest, then.histories.subjects))
        place = {subject: at for at, subject in enumerate(then.histories.subjects)}
        seen = known.take(np.array([place.get(own, -1) for own in ids], dtype=np.int64))
    else:
        learned = on_training_side(manifest, subjects)
        seen = Seen(np.where(learned, np.inf, -np.inf), learned)
        notes.append(
            "The cohort that it was trained on is no longer stored, so only people on the test "
            "side were scored, over all their visits. `dvc pull` may bring it back."
        )
    if digest := manifest.lineage.get("data", {}).get(SITE):
        if site := stored_cohort(workspace, digest):
            at = positions_in(site, now)
            fitted = Seen.of(site, task, np.ones(len(site.offsets) - 1, dtype=bool)).take(at)
            seen = Seen(np.maximum(seen.until_age, fitted.until_age), seen.learned | fitted.learned)
        else:
            notes.append("Its site's data is no longer stored, so the site's people count as new.")
    return seen, notes


def _metrics(own: dict[str, Any]) -> dict[str, Any]:
    shifts = {name: shift["difference"] for name, shift in own["shift"].items()}
    kept = {key: own[key] for key in ("overall", "at_training")}
    return {"slipped": int(own["verdict"] == SLIPPED), **kept, "shift": shifts}
