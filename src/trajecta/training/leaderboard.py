"""Ranking a task's models on the training people, then scoring each once on the test people."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trajecta.arrays import Floats
from trajecta.bundle.store import Bundle, make_bundle
from trajecta.cohort.histories import STAGES
from trajecta.cohort.points import Points
from trajecta.errors import UserError, unknown_name
from trajecta.inference.risk import RiskModel
from trajecta.metrics.scores import Scores, mean_scores, score_predictions
from trajecta.models.calibration import Calibration
from trajecta.options import Options
from trajecta.training.cross_validation import Candidate, held_out
from trajecta.training.export import blend_bundles
from trajecta.training.study import Study

BASELINE = "last_visit"
BLEND = "blend"
UNCHANGED = "diagnosis_unchanged"


class SelectionSettings(Options):
    allow_training_rows: bool = False
    blend: tuple[str, ...] | None = None  # None: every model but the baseline that holds no rows


@dataclass(frozen=True)
class Entry:
    """One line of a leaderboard. A rule of thumb, listed for comparison, has no bundle."""

    bundle: Bundle | None
    out_of_fold: Floats  # (repeats, training points, classes)
    test: Floats  # (test points, classes)
    scores: dict[str, Scores]  # "cv" and "test"


@dataclass(frozen=True)
class Leaderboard:
    champion: str
    entries: dict[str, Entry]  # by rising cross-validated Brier score


def rank(
    study: Study, candidates: dict[str, Candidate], selection: SelectionSettings
) -> Leaderboard:
    _require_current(study, candidates)
    candidates = candidates | _blend(study, candidates, selection)
    entries = {name: _entry(study, found, selection) for name, found in candidates.items()}
    if study.task.kind == "next_diagnosis":
        entries[UNCHANGED] = _unchanged(study)
    # The baseline wins a tie.
    order = sorted(
        entries, key=lambda name: (entries[name].scores["cv"]["brier"], name != BASELINE)
    )
    eligible = [
        name
        for name in order
        if name in candidates
        and (selection.allow_training_rows or not candidates[name].bundle.manifest.holds_rows)
    ]
    if not eligible:
        raise UserError(
            "Every model listed holds training rows, so none may be champion. Add `ensemble` to "
            "models, or set selection.allow_training_rows."
        )
    return Leaderboard(eligible[0], {name: entries[name] for name in order})


def summarise(study: Study, board: Leaderboard) -> dict[str, Any]:
    """A task's part of metrics.json."""
    return {
        "champion": board.champion,
        "simulated": study.cohort.simulated,
        "models": {
            name: entry.scores
            | {"holds_rows": entry.bundle is not None and entry.bundle.manifest.holds_rows}
            for name, entry in board.entries.items()
        },
    }


def _require_current(study: Study, candidates: dict[str, Candidate]) -> None:
    for name, candidate in candidates.items():
        lineage = candidate.bundle.manifest.lineage
        recorded = {key: lineage["parameters"][key] for key in study.parameters}
        digest = study.cohort.provenance.get("digest")
        if recorded != study.parameters or lineage["cohort"].get("digest") != digest:
            raise UserError(f"{name} was trained on other data or settings. Use `trajecta run`.")


def _scores(study: Study, out_of_fold: Floats, test: Floats) -> dict[str, Scores]:
    repeats = [score_predictions(probabilities, study.train) for probabilities in out_of_fold]
    return {"cv": mean_scores(repeats), "test": score_predictions(test, study.test)}


def _entry(study: Study, candidate: Candidate, selection: SelectionSettings) -> Entry:
    bundle = candidate.bundle
    test: Floats = np.empty((0, len(study.test.classes)))
    if len(study.test):
        test = RiskModel(bundle).probabilities(study.cohort.histories, study.test.rows)
    scores = _scores(study, candidate.out_of_fold, test)
    lineage = bundle.manifest.lineage
    parameters = lineage["parameters"] | {"selection": selection.model_dump(mode="json")}
    manifest = replace(
        bundle.manifest, metrics=scores, lineage=lineage | {"parameters": parameters}
    )
    return Entry(make_bundle(manifest, bundle.files), candidate.out_of_fold, test, scores)


def _blend(
    study: Study, candidates: dict[str, Candidate], selection: SelectionSettings
) -> dict[str, Candidate]:
    names = selection.blend
    if names is None:
        row_free = (n for n, found in candidates.items() if not found.bundle.manifest.holds_rows)
        names = tuple(name for name in row_free if name != BASELINE)
    for name in names:
        if name not in candidates:
            raise unknown_name("model in selection.blend", name, candidates)
    if len(names) < 2:
        return {}
    mean = np.mean([candidates[name].out_of_fold for name in names], axis=0)
    out_of_fold = np.empty_like(mean)
    for repeat, held in held_out(study):
        others = study.train.take(~held)
        calibration = Calibration.fit(mean[repeat, ~held], others.label, others.weights)
        out_of_fold[repeat, held] = calibration.apply(mean[repeat, held])
    calibration = Calibration.fit(mean[0], study.train.label, study.train.weights)
    bundle = blend_bundles(BLEND, [candidates[name].bundle for name in names], calibration)
    return {BLEND: Candidate(bundle, out_of_fold)}


def _unchanged(study: Study) -> Entry:
    """The rule that the diagnosis stays as it is."""
    current = study.cohort.current_stage[:, None]

    def certain(points: Points) -> Floats:
        return np.equal(current[points.rows], range(len(STAGES))).astype(np.float64)

    out_of_fold, test = certain(study.train)[None], certain(study.test)
    return Entry(None, out_of_fold, test, _scores(study, out_of_fold, test))
