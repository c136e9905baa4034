"""Risks, reported figures and intervals against true onsets, in simulated studies."""

import sys
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.timing import fresh_seed, print_table
from tests.training.fitting import train
from tests.training.known_studies import DESIGNS, converted, known_study
from trajecta.cohort.tasks import Task, prediction_points
from trajecta.inference.risk import RiskModel
from trajecta.metrics.scores import score_predictions
from trajecta.models.risk_curves.curves import as_classes
from trajecta.training.study import SplitSettings, Study

COHORTS = int(sys.argv[1]) if sys.argv[1:] else 12
PEOPLE, STRANGERS = 3000, 20_000
YEARS = np.array([1.0, 3, 5])
GROUPS = 5  # of rising risk, in each of which the interval is checked


def figures(design, seed, strangers, points, their_truth):
    """(figures, YEARS) for one training cohort."""
    cohort, onsets = known_study(design, PEOPLE, seed)
    study = Study("known", Task(), cohort, SplitSettings(test_fraction=0, folds=3))
    candidate = train(study, "ensemble")
    given = RiskModel(candidate.bundle).predict(strangers.histories, YEARS, points.rows).columns
    for year, rates in zip(YEARS, their_truth.T, strict=True):
        risk, low, high = (given[f"{name}_{year:g}y"] for name in ("risk", "low", "high"))
        groups = np.array_split(np.argsort(risk)[: np.isfinite(risk).sum()], GROUPS)
        covered = [low[own].mean() <= rates[own].mean() <= high[own].mean() for own in groups]
        held_out = candidate.over_time[:, study.years.searchsorted(year)]
        (truth,) = converted(cohort, study.points, onsets, [year]).T
        reported = score_predictions(as_classes(held_out), study.scored_at(year))
        yield [
            np.nanmean(risk) / rates.mean(),
            reported["observed_risk"] / truth.mean(),
            reported["auc"] - roc_auc_score(truth, held_out),
            reported["brier"] - np.mean((held_out - truth) ** 2),
            np.mean(covered),
        ]


def row(name, design, seed):
    strangers, onsets = known_study(replace(design, alive_age=False), STRANGERS, seed)
    points = prediction_points(strangers, Task())
    known = strangers, points, converted(strangers, points, onsets, YEARS)
    found = np.array([list(figures(design, seed + n, *known)) for n in range(1, COHORTS + 1)])
    styles = ".2f", ".2f", "+.3f", "+.3f"
    means = [
        " / ".join(format(x, s) for x in own)
        for s, own in zip(styles, found.mean(0).T, strict=False)
    ]
    allowed = np.abs(found[..., :4] - [1, 1, 0, 0]) <= [0.1, 0.1, 0.02, 0.005]
    return [name, *means, f"{found[..., 4].mean():.0%}", f"{allowed.mean():.0%}"]


if __name__ == "__main__":
    header = ["Study", "Predicted / true", "Observed / true", "AUC error", "Brier error"]
    print_table(
        f"At 1 / 3 / 5 years: means of {COHORTS} cohorts of {PEOPLE:,} people",
        [*header, "Intervals that cover", "Single figures within tolerance"],
        (row(name, design, fresh_seed()) for name, design in DESIGNS.items()),
    )
