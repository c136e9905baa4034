"""Ranking a task's models on the training people, then scoring each once on the test people."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from trajecta.arrays import Floats
from trajecta.bundle.store import Bundle, make_bundle
from trajecta.cohort.points import Points
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError, unknown_name
from trajecta.inference.risk import RiskModel
from trajecta.metrics.scores import Scores, mean_scores, score_predictions
from trajecta.models.risk_curves.curves import as_classes
from trajecta.options import Options
from trajecta.training.blending import BLEND, blend
from trajecta.training.calibration import Candidate
from trajecta.training.failures import Failure, attempt
from trajecta.training.forecasting import require_same_people, with_forecaster
from trajecta.training.study import Prepared, Study

BASELINE = "last_visit"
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
    over_time: Floats  # (all points, study.years) held-out risks; no columns if it gives none


@dataclass(frozen=True)
class Leaderboard:
    champion: str
    entries: dict[str, Entry]  # by rising cross-validated Brier score
    failed: dict[str, str] = field(default_factory=dict)  # the other models, and why


def rank_tasks(
    studies: list[Study],
    prepared: Prepared,
    candidates: Mapping[str, Mapping[str, Candidate | Failure]],
    selection: SelectionSettings,
    forecaster: Bundle | None = None,
) -> tuple[dict[str, Leaderboard], dict[str, Any]]:
    """The leaderboards and metrics.json, from `candidates` by model and then by task.

    A task that has no champion is in the metrics with its `reason`. At least one must have one.
    """
    cohort, boards = studies[0].cohort, {}
    metrics = {
        name: _no_champion(cohort, own)
        for name, own in prepared.items()
        if isinstance(own, Failure)
    }
    for study in studies:
        entered = {model: by_task[study.name] for model, by_task in candidates.items()}
        _require_current(study, entered, selection)
        board = attempt(partial(rank, study, entered, selection, forecaster))
        if isinstance(board, Failure):
            metrics[study.name] = _no_champion(cohort, board)
        else:
            boards[study.name], metrics[study.name] = board, summarise(study, board)
    if not boards:
        raise UserError("\n".join(own["reason"] for own in metrics.values()))
    return boards, metrics


def rank(
    study: Study,
    entered: Mapping[str, Candidate | Failure],
    selection: SelectionSettings,
    forecaster: Bundle | None = None,
) -> Leaderboard:
    """Order one task's models by cross-validated Brier score, and score them on the test people.

    Every model's bundle takes in the `forecaster`.
    """
    candidates = {name: own for name, own in entered.items() if isinstance(own, Candidate)}
    failed = {name: own.reason for name, own in entered.items() if isinstance(own, Failure)}
    if not candidates:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in failed.items())
        raise UserError(f"Every model failed on task {study.name}.{reasons}")
    row_free = [n for n, own in candidates.items() if not own.bundle.manifest.holds_rows]
    wanted = [n for n in row_free if n != BASELINE] if selection.blend is None else selection.blend
    if len(members := {name: candidates[name] for name in wanted if name in candidates}) > 1:
        candidates[BLEND] = blend(study, members)
    if forecaster:
        require_same_people(forecaster, study)
        for name, own in candidates.items():
            candidates[name] = replace(own, bundle=with_forecaster(own.bundle, forecaster))
    entries = {name: _entry(study, found, selection) for name, found in candidates.items()}
    if study.task.kind == "next_diagnosis":
        entries[UNCHANGED] = _unchanged(study)
    # The baseline wins a tie, and the blend loses one.
    order = sorted(
        entries, key=lambda n: (entries[n].scores["cv"]["brier"], n != BASELINE, n == BLEND)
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
    return Leaderboard(eligible[0], {name: entries[name] for name in order}, failed)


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
        "failed": board.failed,
    }


def _no_champion(cohort: Cohort, failure: Failure) -> dict[str, Any]:
    empty: dict[str, Any] = {
        "champion": None,
        "simulated": cohort.simulated,
        "models": {},
        "failed": {},
    }
    return empty | {"reason": failure.reason}


def _require_current(
    study: Study, entered: Mapping[str, Candidate | Failure], selection: SelectionSettings
) -> None:
    for name in selection.blend or ():
        if name not in entered:
            raise unknown_name("model in selection.blend", name, entered)
    for name, candidate in entered.items():
        if isinstance(candidate, Failure):
            continue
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
    over_time = np.empty((len(study.points), candidate.over_time.shape[1]))
    over_time[study.in_training] = candidate.over_time
    if len(study.test):
        model, at = RiskModel(bundle), (study.cohort.histories, study.test.rows)
        if model.has_curves:
            over_time[~study.in_training] = risks = model.risks(*at, study.years)
            test = as_classes(risks[:, study.years.searchsorted(model.horizon_years)])
        else:
            test = model.probabilities(*at)
    scores = _scores(study, candidate.out_of_fold, test)
    lineage = bundle.manifest.lineage
    parameters = lineage["parameters"] | {"selection": selection.model_dump(mode="json")}
    manifest = replace(
        bundle.manifest, metrics=scores, lineage=lineage | {"parameters": parameters}
    )
    return Entry(
        make_bundle(manifest, bundle.files), candidate.out_of_fold, test, scores, over_time
    )


def _unchanged(study: Study) -> Entry:
    """The rule that the diagnosis stays as it is."""
    current = study.cohort.current_stage[:, None]

    def certain(points: Points) -> Floats:
        return np.equal(current[points.rows], range(len(points.classes))).astype(np.float64)

    out_of_fold, test = certain(study.train)[None], certain(study.test)
    return Entry(
        None, out_of_fold, test, _scores(study, out_of_fold, test), np.empty((len(study.points), 0))
    )
