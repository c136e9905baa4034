"""Cross-validated accuracy on two real cohorts. PAQUID needs TRAJECTA_REFERENCE_DATA."""

import os
from pathlib import Path

from benchmarks.timing import print_table
from tests.real_cohorts import LANDMARK_YEARS, pbcseq
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task
from trajecta.metrics.scores import mean_scores, score_predictions
from trajecta.reading import read_file
from trajecta.training.cross_validation import train_candidates
from trajecta.training.leaderboard import SelectionSettings, rank
from trajecta.training.recipes import Recipe
from trajecta.training.study import SplitSettings, Study

EVERYONE = SplitSettings(test_fraction=0, repeats=3)
MODELS = {
    "last_visit": {},
    "ensemble": {},
    "paper_a": {"family": "published", "paper": "A"},
    "paper_b": {"family": "published", "paper": "B"},
    "cnn": {},
    "autoencoder": {},
}


def paquid(folder):
    study = Study("paquid", Task(horizon_years=5), read_file(folder / "paquid.csv"), EVERYONE)
    recipes = [Recipe.parse(name, entry) for name, entry in MODELS.items()]
    candidates = {recipe.name: train_candidates([study], recipe)["paquid"] for recipe in recipes}
    figures = ["auc", "brier", "mean_risk", "observed_risk", "mean_risk_all_points"]
    rows = [
        [name, *(f"{entry.scores['cv'][figure]:.4f}" for figure in figures)]
        for name, entry in rank(study, candidates, SelectionSettings()).entries.items()
    ]
    print_table("PAQUID, dementia within 5 years", ["model", *figures], rows)


def pbc_at_the_landmark():
    cohort, years = Cohort(pbcseq(with_landmark=True), "pbcseq"), range(3, 8)
    studies = [
        Study(f"year_{year}", Task(horizon_years=year - LANDMARK_YEARS), cohort, EVERYONE)
        for year in years
    ]
    rows = []
    for model in ("last_visit", "ensemble"):
        candidates, scores = train_candidates(studies, Recipe.parse(model, {})), []
        for study in studies:
            scored = cohort.labels("site")[study.train.rows] == "landmark"
            repeats = candidates[study.name].out_of_fold[:, scored]
            scores.append(
                mean_scores([score_predictions(p, study.train.take(scored)) for p in repeats])
            )
        rows += [[model, name, *(f"{s[name]:.3f}" for s in scores)] for name in ("auc", "brier")]
    title = f"pbcseq, death, {scored.sum()} people at risk at year {LANDMARK_YEARS}"
    print_table(title, ["model", "figure", *(f"year {year}" for year in years)], rows)


if __name__ == "__main__":
    if reference := os.environ.get("TRAJECTA_REFERENCE_DATA"):
        paquid(Path(reference))
    pbc_at_the_landmark()
