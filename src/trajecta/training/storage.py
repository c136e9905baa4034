"""Folds, candidates and leaderboards as folders, passed between pipeline stages."""

import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from trajecta.bundle.store import read_bundle
from trajecta.features.encoder import from_npz, to_npz
from trajecta.features.mixed_model import TrajectoryFit
from trajecta.features.preparation import Preparation
from trajecta.training.calibration import Candidate
from trajecta.training.failures import Failure
from trajecta.training.folds import Fold
from trajecta.training.leaderboard import Entry, Leaderboard

RANKING = "leaderboard.json"
PREDICTIONS = "predictions.npz"
FAILURE = "failed.txt"
TRAJECTORY_FIELDS = [field.name for field in fields(TrajectoryFit)]


def save_folds(folds: Sequence[Fold] | Failure, folder: Path) -> None:
    if isinstance(folds, Failure):
        return _save_failure(folds, folder)
    folder.mkdir(parents=True)
    for number, fold in enumerate(folds):
        fits = fold.trajectories.values()
        arrays: dict[str, Any] = {
            name: [getattr(fit, name) for fit in fits] for name in TRAJECTORY_FIELDS
        }
        if fold.hazards is not None:
            arrays["hazards"] = fold.hazards
        np.savez(folder / f"{number:04}.npz", **arrays)
        (folder / f"{number:04}.preparation.npz").write_bytes(to_npz(fold.preparation))
    return None


def load_folds(folder: Path) -> Sequence[Fold] | Failure:
    def load(path: Path) -> Fold:
        preparation = from_npz(Preparation, path.with_suffix(".preparation.npz").read_bytes())
        with np.load(path) as arrays:
            fits = map(TrajectoryFit, *(arrays[name] for name in TRAJECTORY_FIELDS))
            trajectories = dict(zip(preparation.measures, fits, strict=True))
            return Fold(preparation, trajectories, arrays.get("hazards"))

    return _load_failure(folder) or [load(path) for path in sorted(folder.glob("????.npz"))]


def save_candidate(candidate: Candidate | Failure, folder: Path) -> None:
    if isinstance(candidate, Failure):
        return _save_failure(candidate, folder)
    candidate.bundle.write(folder / "bundle")
    arrays = {name: own for name, own in vars(candidate).items() if name != "bundle"}
    return np.savez(folder / PREDICTIONS, **arrays)


def load_candidate(folder: Path) -> Candidate | Failure:
    if failure := _load_failure(folder):
        return failure
    with np.load(folder / PREDICTIONS) as predictions:
        return Candidate(read_bundle(folder / "bundle"), **predictions)


def save_leaderboard(board: Leaderboard, folder: Path) -> None:
    """Each model's bundle is the subfolder of its name, ready to be served or promoted."""
    arrays: dict[str, Any] = {}
    for name, entry in board.entries.items():
        if entry.bundle:
            entry.bundle.write(folder / name)
        arrays |= {
            f"{name}.{part}": getattr(entry, part) for part in ("out_of_fold", "test", "over_time")
        }
    np.savez(folder / PREDICTIONS, allow_pickle=False, **arrays)
    scores = {name: entry.scores for name, entry in board.entries.items()}
    ranking = {"champion": board.champion, "scores": scores, "failed": board.failed}
    (folder / RANKING).write_text(json.dumps(ranking, indent=2), encoding="utf-8")


def load_leaderboard(folder: Path) -> Leaderboard:
    ranking = json.loads((folder / RANKING).read_bytes())
    with np.load(folder / PREDICTIONS) as predictions:
        entries = {
            name: Entry(
                read_bundle(folder / name) if (folder / name).exists() else None,
                predictions[f"{name}.out_of_fold"],
                predictions[f"{name}.test"],
                scores,
                predictions[f"{name}.over_time"],
            )
            for name, scores in ranking["scores"].items()
        }
    return Leaderboard(ranking["champion"], entries, ranking["failed"])


def _save_failure(failure: Failure, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / FAILURE).write_text(failure.reason, encoding="utf-8")


def _load_failure(folder: Path) -> Failure | None:
    path = folder / FAILURE
    return Failure(path.read_text(encoding="utf-8")) if path.exists() else None
