"""Risks and their reported accuracy, against onsets that no model or reference ever saw."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.training.fitting import train
from tests.training.known_studies import STUDIES, converted, known_study
from trajecta.cohort.simulator import SimulatorSettings, simulate_with_truth
from trajecta.cohort.tasks import STANDARD_TASKS, Task, prediction_points
from trajecta.inference.risk import RiskModel
from trajecta.metrics.scores import score_predictions
from trajecta.models.risk_curves.curves import as_classes
from trajecta.training.study import SplitSettings, Study

YEARS = np.array([1.0, 3, 5])
EVERYONE = SplitSettings(test_fraction=0, folds=3)
LEAVING = STUDIES["leaving and dying"]
DESIGNS = STUDIES | {
    "with alive_age": replace(LEAVING, alive_age=True),
    "not log-linear": replace(LEAVING, bent=True),
}


def check_against_truth(study, onsets, strangers, their_onsets):
    candidate = train(study, "ensemble", trees=30)
    for year in YEARS:
        risk = candidate.over_time[:, study.years.searchsorted(year)]
        (truth,) = converted(study.cohort, study.points, onsets, [year]).T
        reported = score_predictions(as_classes(risk), study.scored_at(year))
        assert reported["observed_risk"] == pytest.approx(truth.mean(), rel=0.1)
        assert reported["auc"] == pytest.approx(roc_auc_score(truth, risk), abs=0.02)
        assert reported["brier"] == pytest.approx(np.mean((risk - truth) ** 2), abs=0.005)
    points = prediction_points(strangers, study.task)
    points = points.take(points.outcomes.assessed)
    risks = RiskModel(candidate.bundle).risks(strangers.histories, points.rows, YEARS)
    truth = converted(strangers, points, their_onsets, YEARS)
    assert risks.mean(axis=0) == pytest.approx(truth.mean(axis=0), rel=0.1)


@pytest.mark.parametrize("design", DESIGNS)
def test_risks_and_reported_figures_are_right(design):
    cohort, onsets = known_study(DESIGNS[design], 5000, seed=2)
    study = Study("known", Task(), cohort, EVERYONE)
    check_against_truth(study, onsets, *known_study(DESIGNS[design], 5000, seed=3))


def test_so_are_they_on_the_default_simulated_cohort():
    def simulated(seed):
        cohort, truth = simulate_with_truth(SimulatorSettings(people=6000, seed=seed, snps=0))
        unread = [name for name in cohort.measures[7:] if name not in ("icv", "hippocampus")]
        visits = cohort.visits.drop(columns=unread)
        return replace(cohort, visits=visits), truth["dementia_age"].fillna(np.inf).to_numpy()

    cohort, onsets = simulated(0)
    study = Study("default", STANDARD_TASKS["mci_to_dementia"], cohort, EVERYONE)
    check_against_truth(study, onsets, *simulated(1))
