"""Cross-validated accuracy on two real cohorts. PAQUID needs TRAJECTA_REFERENCE_DATA."""

import os
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from tests.real_cohorts import LANDMARK_YEARS, PBC_YEARS, at_the_landmark
from trajecta.cohort.tasks import Task
from trajecta.reading import read_file
from trajecta.training.cross_validation import train_candidates
from trajecta.training.leaderboard import SelectionSettings, rank
from trajecta.training.recipes import Recipe
from trajecta.training.study import SplitSettings, Study

EVERYONE = SplitSettings(test_fraction=0, repeats=3)
MODELS = {
    "last_visit": {},
    "ensemble": {},
    "hazards": {},
    "paper_a": {"family": "published", "paper": "A"},
    "paper_b": {"family": "published", "paper": "B"},
    "cnn": {},
    "autoencoder": {},
}


def paquid(folder):
    study = Study("paquid", Task(horizon_years=5), read_file(folder / "paquid.csv"), EVERYONE)
    recipes = [Recipe.parse(name, entry) for name, entry in MODELS.items()]
    candidates = {recipe.name: train_candidates([study], recipe)["paquid"] for recipe in recipes}
    figures = ["auc", "brier", "mean_risk", "observed_risk"]
    rows = [
        [name, *(f"{entry.scores['cv'][figure]:.4f}" for figure in figures)]
        for name, entry in rank(study, candidates, SelectionSettings()).entries.items()
    ]
    print_table("PAQUID, dementia within 5 years", ["model", *figures], rows)


def pbc():
    rows = [
        [family, *(f"{auc:.3f} / {brier:.3f}" for auc, brier in np.mean(repeats, axis=0))]
        for family in ("last_visit", "ensemble")
        for repeats in [[at_the_landmark(family, seed) for seed in range(EVERYONE.repeats)]]
    ]
    title = f"pbcseq, death, among those at risk at year {LANDMARK_YEARS}"
    print_table(title, ["AUC / Brier", *(f"year {year}" for year in PBC_YEARS)], rows)


if __name__ == "__main__":
    if reference := os.environ.get("TRAJECTA_REFERENCE_DATA"):
        paquid(Path(reference))
    pbc()
