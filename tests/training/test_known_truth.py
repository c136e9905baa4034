"""Risks and their reported accuracy, against onsets that no model or reference ever saw."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.training.fitting import train
from tests.training.known_studies import DESIGNS, converted, known_study
from trajecta.cohort.simulator import SimulatorSettings, simulate_with_truth
from trajecta.cohort.tasks import STANDARD_TASKS, Task, prediction_points
from trajecta.inference.risk import RiskModel
from trajecta.metrics.scores import score_predictions
from trajecta.models.risk_curves.curves import as_classes
from trajecta.training.study import SplitSettings, Study

YEARS = np.array([1.0, 3, 5])
TOLERANCE = [[0.1, 0.1, 0.02, 0.005]] * len(YEARS)
EVERYONE = SplitSettings(test_fraction=0, folds=3)


def errors(study, onsets, strangers, their_onsets):
    """(YEARS, 4) the relative errors of the predicted and the observed risk, and those of the
    reported AUC and Brier score."""
    candidate, points = train(study, "ensemble", trees=30), prediction_points(strangers, study.task)
    points = points.take(points.outcomes.assessed)
    predicted = RiskModel(candidate.bundle).risks(strangers.histories, points.rows, YEARS).mean(0)
    ratios = predicted / converted(strangers, points, their_onsets, YEARS).mean(axis=0)
    for year, ratio in zip(YEARS, ratios, strict=True):
        risk, scored = candidate.over_time[:, study.years.searchsorted(year)], study.scored_at(year)
        at_risk = onsets[scored.person] > scored.outcomes.age
        (truth,) = converted(study.cohort, scored, onsets, [year])[at_risk].T
        reported, risk = score_predictions(as_classes(risk), scored), risk[at_risk]
        yield [
            ratio - 1,
            reported["observed_risk"] / truth.mean() - 1,
            reported["auc"] - roc_auc_score(truth, risk),
            reported["brier"] - np.mean((risk - truth) ** 2),
        ]


@pytest.mark.parametrize("design", DESIGNS)
def test_risks_and_reported_figures_are_right(design):
    """On average over three cohorts, since chance alone moves one cohort's AUC by about 0.01."""
    strangers, found = known_study(DESIGNS[design], 5000, seed=0), []
    for seed in (1, 2, 3):
        cohort, onsets = known_study(DESIGNS[design], 1500, seed)
        found.append(list(errors(Study("known", Task(), cohort, EVERYONE), onsets, *strangers)))
    np.testing.assert_array_less(np.abs(np.mean(found, axis=0)), TOLERANCE)


def test_so_are_they_on_the_default_simulated_cohort():
    def simulated(seed):
        cohort, truth = simulate_with_truth(SimulatorSettings(people=6000, seed=seed, snps=0))
        unread = [name for name in cohort.measures[7:] if name not in ("icv", "hippocampus")]
        visits = cohort.visits.drop(columns=unread)
        return replace(cohort, visits=visits), truth["dementia_age"].fillna(np.inf).to_numpy()

    cohort, onsets = simulated(0)
    study = Study("default", STANDARD_TASKS["mci_to_dementia"], cohort, EVERYONE)
    np.testing.assert_array_less(np.abs(list(errors(study, onsets, *simulated(1)))), TOLERANCE)
