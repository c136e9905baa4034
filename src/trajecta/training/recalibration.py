"""Refitting a trained model's curve head on a site's people, with all else frozen."""

from dataclasses import dataclass, replace

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.bundle.store import Bundle, make_bundle
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, prediction_points
from trajecta.errors import UserError
from trajecta.features.encoder import from_npz
from trajecta.inference.risk import HEAD, HEAD_GRAPH, INTERVALS, ORIGINAL_HEAD, RiskModel
from trajecta.metrics.performance import Predictions
from trajecta.metrics.resampling import count_people, sample_people
from trajecta.metrics.scores import score_predictions
from trajecta.models.risk_curves.adjustment import bin_weights, fit_adjustment
from trajecta.models.risk_curves.curves import DEATH_WELL, ONSET, at_horizon
from trajecta.models.risk_curves.hazard_model import HazardModel, hazards_from, head_inputs
from trajecta.threads import one_thread
from trajecta.training.calibration import MAX_PEOPLE, curve_files, head_files
from trajecta.training.folds import Fold
from trajecta.training.held_out import BASELINE, RATES, require_curves
from trajecta.training.study import with_outcomes

RECALIBRATION = "recalibration"  # the key in a recalibrated bundle's lineage
ORIGINAL, RECALIBRATED = "original", "recalibrated"
MIN_PEOPLE, MIN_ONSETS = 20, 3


@dataclass(frozen=True)
class Recalibrated:
    bundle: Bundle
    held_out: Predictions  # ORIGINAL, and RECALIBRATED by cross-validation


def recalibrate(bundle: Bundle, site: Cohort) -> Recalibrated:
    """Fit the bundle to `site`, none of whose people it was trained on.

    One that was recalibrated before starts again from its original, so no change builds on another.
    """
    task = require_curves(bundle, "recalibrate")
    model = RiskModel(without_recalibration(bundle))
    model.screen(site.histories, site.histories.latest)
    _require_outcomes(site, task)
    study = with_outcomes(site, model)
    points, histories, edges = study.train, site.histories, model.edges
    at, outcomes = (histories, points.rows), points.outcomes
    assert outcomes
    assert study.edges is not None
    inputs = head_inputs(
        model.scores(*at)[:, 1], outcomes.age, histories.covariates[points.rows, 0]
    )
    before = model.hazards(*at)[:, :2]
    seen = {ONSET: outcomes.seen_ill}
    if model.learned_death and outcomes.died.any():
        seen[DEATH_WELL] = outcomes.died & ~outcomes.seen_ill
    cuts = np.minimum(edges, study.edges[-1])  # later years would be filled in entirely

    def fit(fold: Fold, which: Ints) -> tuple[Floats, float]:
        completion = study.completion(fold)
        assert completion
        events, exposure = completion.take(which).expected(cuts)
        change, differs = np.zeros((1 + inputs.shape[1], *before.shape[1:])), {}
        for k, happened in seen.items():
            person = points.person[which]
            weights = bin_weights(events[:, k], person, happened[which], edges, task.horizon_years)
            counts = weights * events[:, k], weights * exposure[:, k]
            change[:, k], differs[k] = fit_adjustment(
                inputs[which], before[which, k], *counts, edges
            )
        return change, differs[ONSET]

    sample, after = sample_people(points, MAX_PEOPLE), np.log(before)
    design = np.column_stack([np.ones(len(inputs)), inputs])
    with one_thread():
        for (_, held), fold in zip(study.held_out, study.fitted, strict=False):
            after[held] += np.tensordot(design[held], fit(fold, sample[~held[sample]])[0], 1)
        after = hazards_from(after)
        change, differs = fit(study.fitted[-1], sample)
        files = {**model.bundle.files, **curve_files(study, after, edges)}

    head = HazardModel(edges[:-1], np.empty((inputs.shape[1], 0)), np.empty(0), 0 * change)
    if HEAD in files:
        head, files[ORIGINAL_HEAD] = from_npz(HazardModel, files[HEAD]), files[HEAD]
    head.coefficients[: len(change)] += change

    by_model = {
        name: at_horizon(own, edges[:-1], task.horizon_years)
        for name, own in ((ORIGINAL, before), (RECALIBRATED, after))
    }
    manifest = bundle.manifest
    record = manifest.lineage.get(RECALIBRATION) or {
        "parent": {"ref": manifest.ref, "digest": bundle.digest, "simulated": manifest.simulated}
    }
    record = record | {"people": count_people(points.person), "chance_of_difference": differs}
    manifest = replace(
        manifest,
        version=None,
        simulated=record["parent"]["simulated"] or site.simulated,
        metrics={
            "cv": score_predictions(by_model[RECALIBRATED], points),
            "test": score_predictions(np.empty((0, 2)), study.test),
            ORIGINAL: score_predictions(by_model[ORIGINAL], points),
        },
        lineage=manifest.lineage | {RECALIBRATION: record},
    )
    return Recalibrated(
        make_bundle(manifest, files | head_files(head)), Predictions(points, by_model)
    )


def without_recalibration(bundle: Bundle) -> Bundle:
    """A bundle that gives the risks of the original. Its manifest and intervals stay."""
    if RECALIBRATION not in bundle.manifest.lineage:
        return bundle
    files = {name: own for name, own in bundle.files.items() if name not in (HEAD, HEAD_GRAPH)}
    if head := files.pop(ORIGINAL_HEAD, None):
        files |= head_files(from_npz(HazardModel, head))
    return make_bundle(bundle.manifest, files)


def frozen_files(bundle: Bundle) -> dict[str, bytes]:
    """The files that a recalibrated bundle shares with its parent, with the head as it was."""
    files = without_recalibration(bundle).files
    return {name: files[name] for name in files.keys() - {HEAD_GRAPH, INTERVALS, BASELINE, RATES}}


def largest_gap(one: Bundle, other: Bundle, cohort: Cohort) -> float:
    """The largest difference between two bundles' predictions at the cohort's visits."""
    at = cohort.histories, np.arange(len(cohort.visits))
    first, second = (RiskModel(each).probabilities(*at) for each in (one, other))
    return float(np.abs(first - second).max())


def _require_outcomes(site: Cohort, task: Task) -> None:
    points = prediction_points(site, task)
    assert points.outcomes
    people = count_people(points.person)
    onsets = count_people(points.person[points.outcomes.seen_ill])
    if people < MIN_PEOPLE or onsets < MIN_ONSETS:
        raise UserError(
            f"Recalibration needs {MIN_PEOPLE} people at {task.from_stage}, of whom {MIN_ONSETS} "
            f"later reach {task.to_stage}, and the file has {people} people and {onsets} onsets. "
            "Add people or follow-up. `trajecta check` shows which diagnoses were read."
        )
    longest = np.fmax(points.outcomes.well, points.outcomes.ill).max()
    if longest < task.horizon_years:
        raise UserError(
            f"The model's horizon is {task.horizon_years:g} years, and the longest follow-up in "
            f"the file is {longest:.1f}. Recalibrate once people have been followed that long."
        )
