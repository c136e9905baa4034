"""The blend: a weighted mean of several families' scores, through a curve head of its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from trajecta.arrays import Floats
from trajecta.bundle.store import Bundle, make_bundle
from trajecta.cohort.points import Points
from trajecta.metrics.scores import brier_score
from trajecta.training.calibration import Candidate, calibrated
from trajecta.training.study import Study

BLEND = "blend"
MIN_WEIGHT = 0.05  # a lighter member would cost more in serving than it adds


def blend(study: Study, members: Mapping[str, Candidate]) -> Candidate:
    """Weights are fitted on the other folds' scores. If that does not beat the best member, the
    blend is that member alone, so it is never worse."""
    train, scores = study.train, np.array([member.scores for member in members.values()])
    mixed = np.empty_like(scores[0])
    for repeat, held in study.held_out:
        own = _weights(scores[:, repeat, ~held], train.take(~held))
        mixed[repeat, held] = np.tensordot(own, scores[:, repeat, held], 1)
    weights = dict(zip(members, _weights(scores[:, 0], train).tolist(), strict=True))
    blended = calibrated(study, _merged(members, weights), mixed)

    def brier(candidate: Candidate) -> float:
        return float(np.mean([brier_score(own, train) for own in candidate.out_of_fold]))

    best = min(members, key=lambda name: brier(members[name]))
    if brier(blended) < brier(members[best]) and max(weights.values()) < 1:
        return blended
    return replace(members[best], bundle=_merged(members, {best: 1.0}))


def _weights(scores: Floats, points: Points) -> Floats:
    """(members,) that sum to 1, by least squares. Level and scale are left to the head."""
    root = np.sqrt(points.weights)[:, None]
    design = (scores - scores.mean(axis=1, keepdims=True)) * root
    target = (points.chances - points.chances.mean(axis=0)) * root
    weights = nnls(design.reshape(len(scores), -1).T, target.ravel())[0] + 1e-12
    weights[weights < min(MIN_WEIGHT * weights.sum(), weights.max())] = 0
    shares: Floats = weights / weights.sum()
    return shares


def _merged(members: Mapping[str, Candidate], weights: dict[str, float]) -> Bundle:
    """The files of the members that have a weight. The lineage names all that were considered."""
    weights = {name: weight for name, weight in weights.items() if weight}
    bundles = [members[name].bundle for name in weights]
    first, contracts = bundles[0].manifest, [bundle.manifest.contract for bundle in bundles]
    contract = first.contract | {"model": BLEND, "weights": weights}
    for key in ("measures", "boundary_fits"):
        contract[key] = sorted({item for own in contracts for item in own[key]})
    contract["encoders"] = _union([own["encoders"] for own in contracts])
    lineages = [member.bundle.manifest.lineage for member in members.values()]
    models = _union([lineage["parameters"]["models"] for lineage in lineages])
    manifest = replace(
        first,
        contract=contract,
        holds_rows=any(bundle.manifest.holds_rows for bundle in bundles),
        parity_error=max(bundle.manifest.parity_error or 0.0 for bundle in bundles),
        lineage=first.lineage | {"parameters": first.lineage["parameters"] | {"models": models}},
    )
    return make_bundle(manifest, _union([bundle.files for bundle in bundles]))


def _union(mappings: list[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: value for mapping in mappings for key, value in mapping.items()}
