"""Candidates and leaderboards as folders, passed between pipeline stages."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from trajecta.bundle.store import read_bundle
from trajecta.training.cross_validation import Candidate
from trajecta.training.leaderboard import Entry, Leaderboard

RANKING = "leaderboard.json"
PREDICTIONS = "predictions.npz"


def save_candidate(candidate: Candidate, folder: Path) -> None:
    candidate.bundle.write(folder / "bundle")
    np.savez(folder / PREDICTIONS, out_of_fold=candidate.out_of_fold)


def load_candidate(folder: Path) -> Candidate:
    with np.load(folder / PREDICTIONS) as predictions:
        return Candidate(read_bundle(folder / "bundle"), predictions["out_of_fold"])


def save_leaderboard(board: Leaderboard, folder: Path) -> None:
    """Each model's bundle is the subfolder of its name, ready to be served or promoted."""
    arrays: dict[str, Any] = {}
    for name, entry in board.entries.items():
        if entry.bundle:
            entry.bundle.write(folder / name)
        arrays |= {f"{name}.out_of_fold": entry.out_of_fold, f"{name}.test": entry.test}
    np.savez(folder / PREDICTIONS, allow_pickle=False, **arrays)
    scores = {name: entry.scores for name, entry in board.entries.items()}
    ranking = {"champion": board.champion, "scores": scores}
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
            )
            for name, scores in ranking["scores"].items()
        }
    return Leaderboard(ranking["champion"], entries)
