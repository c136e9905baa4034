"""Cross-validated accuracy on two real cohorts. PAQUID needs TRAJECTA_REFERENCE_DATA."""

import os
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from tests.metrics.kaplan_meier import weighted_scores
from tests.real_cohorts import LANDMARK_YEARS, pbcseq
from tests.training.fitting import train
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, prediction_points
from trajecta.inference.risk import RiskModel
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


def pbc_at_the_landmark():
    """From one model for all the years, scored as pencal is, with Kaplan-Meier weights."""
    cohort, years, rows = Cohort(pbcseq(with_landmark=True), "pbcseq"), np.arange(3, 8), []
    points = prediction_points(cohort, Task())
    points = points.take(cohort.labels("site")[points.rows] == "landmark")
    for family in ("last_visit", "ensemble"):
        repeats = []
        for repeat in range(EVERYONE.repeats):
            fold = np.random.default_rng(repeat).permutation(len(cohort.offsets) - 1) % 5
            risks = np.empty((len(points), len(years)))
            for k in range(5):
                seen = cohort.visits[fold[cohort.histories.person] != k].reset_index(drop=True)
                study = Study(
                    "death", Task(), Cohort(seen, ""), SplitSettings(test_fraction=0, folds=3)
                )
                model, held = RiskModel(train(study, family).bundle), fold[points.person] == k
                risks[held] = model.risks(
                    cohort.histories, points.rows[held], years - LANDMARK_YEARS
                )
            pairs = zip(risks.T, years - LANDMARK_YEARS, strict=True)
            repeats.append([weighted_scores(own, points.outcomes, ahead) for own, ahead in pairs])
        rows.append(
            [family, *(f"{auc:.3f} / {brier:.3f}" for auc, brier in np.mean(repeats, axis=0))]
        )
    title = f"pbcseq, death, {len(points)} people at risk at year {LANDMARK_YEARS}"
    print_table(title, ["AUC / Brier", *(f"year {year}" for year in years)], rows)


if __name__ == "__main__":
    if reference := os.environ.get("TRAJECTA_REFERENCE_DATA"):
        paquid(Path(reference))
    pbc_at_the_landmark()
