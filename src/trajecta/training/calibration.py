"""From out-of-fold scores to a curve head, or to a calibration for a task that is no risk."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.bundle.store import Bundle, make_bundle
from trajecta.features.encoder import to_npz
from trajecta.inference.risk import FRAILTY, HEAD, HEAD_GRAPH, INTERVALS
from trajecta.metrics.resampling import sample_people
from trajecta.models.calibration import Calibration
from trajecta.models.risk_curves.curves import at_horizon, curves
from trajecta.models.risk_curves.hazard_model import HazardModel, head_inputs
from trajecta.models.risk_curves.head import fit_head
from trajecta.models.risk_curves.intervals import RateIntervals
from trajecta.threads import one_thread
from trajecta.training.folds import Fold
from trajecta.training.frailty import fit_frailty
from trajecta.training.held_out import held_out_files
from trajecta.training.study import Study

MAX_PEOPLE = 10_000  # a head's few parameters are settled by then


@dataclass(frozen=True)
class Candidate:
    """A finished model, with what it said of the training people while they were held out."""

    bundle: Bundle
    scores: Floats  # (repeats, training points, classes) before the head or calibration
    out_of_fold: Floats  # likewise, after it
    over_time: Floats  # (training points, study.years) risks in the first repeat; none if no risk


def calibrated(study: Study, bundle: Bundle, outputs: Floats) -> Candidate:
    """`outputs` is (repeats, training points, ...): scores, or a family's own hazards.

    Each fold's predictions go through a head that was fitted on the other folds.
    """
    with one_thread():
        if study.edges is None:
            return _with_calibration(study, bundle, outputs)
        if outputs.ndim == 4:
            return _with_curves(study, bundle, None, outputs)
        return _with_head(study, bundle, outputs)


def head_files(head: HazardModel) -> dict[str, bytes]:
    return {HEAD: to_npz(head), HEAD_GRAPH: head.to_onnx().SerializeToString()}


def curve_files(study: Study, hazards: Floats, edges: Floats) -> dict[str, bytes]:
    """The intervals and held-out figures, from the training points' held-out `hazards`."""
    train, completion = study.train, study.unseen_completion
    assert study.edges is not None
    assert completion
    sample, times = sample_people(train, MAX_PEOPLE), np.union1d(study.edges[1:], train.horizon)
    intervals = RateIntervals.fit(
        times,
        curves(hazards[sample], edges[:-1], times).risk,
        *completion.take(np.flatnonzero(study.in_training)[sample]).chances(times),
        train.person[sample],
    )
    return {INTERVALS: to_npz(intervals), **held_out_files(study, hazards, edges)}


def _with_calibration(study: Study, bundle: Bundle, scores: Floats) -> Candidate:
    train, out_of_fold = study.train, np.empty_like(scores)
    for repeat, held in study.held_out:
        own = Calibration.fit(scores[repeat, ~held], train.chances[~held], train.weights[~held])
        out_of_fold[repeat, held] = own.apply(scores[repeat, held])
    calibration = asdict(Calibration.fit(scores[0], train.chances, train.weights))
    manifest = replace(
        bundle.manifest, contract=bundle.manifest.contract | {"calibration": calibration}
    )
    no_curves = np.empty((len(train), 0))
    return Candidate(make_bundle(manifest, bundle.files), scores, out_of_fold, no_curves)


def _with_head(study: Study, bundle: Bundle, scores: Floats) -> Candidate:
    train, histories, edges = study.train, study.cohort.histories, study.edges
    personal = histories.age[train.rows], histories.covariates[train.rows, 0]
    inputs = [head_inputs(own[:, 1], *personal) for own in scores]
    sample, among_all = sample_people(train, MAX_PEOPLE), np.flatnonzero(study.in_training)

    def head(repeat: int, fold: Fold, which: Ints) -> HazardModel:
        completion = study.completion(fold)
        assert completion
        assert edges is not None
        own = completion.take(among_all[which])
        return fit_head(inputs[repeat][which], train.person[which], own, edges, train.horizon)

    final = head(0, study.fitted[-1], sample)
    hazards = np.empty((*scores.shape[:2], *final.coefficients.shape[1:]))
    for (repeat, held), fold in zip(study.held_out, study.fitted, strict=False):
        hazards[repeat, held] = head(repeat, fold, sample[~held[sample]]).hazards(
            inputs[repeat][held]
        )
    bundle = make_bundle(bundle.manifest, {**bundle.files, **head_files(final)})
    return _with_curves(study, bundle, scores, hazards)


def _with_curves(study: Study, bundle: Bundle, scores: Floats | None, hazards: Floats) -> Candidate:
    edges, horizon = study.edges, study.task.horizon_years
    assert edges is not None
    out_of_fold = np.array([at_horizon(own, edges[:-1], horizon) for own in hazards])
    over_time = np.hstack([curves(hazards[0], edges[:-1], t[None]).risk for t in study.years])

    files = curve_files(study, hazards[0], edges)
    files[FRAILTY] = to_npz(fit_frailty(study, bundle, hazards[0], edges))
    bundle = make_bundle(bundle.manifest, {**bundle.files, **files})
    return Candidate(bundle, out_of_fold if scores is None else scores, out_of_fold, over_time)
