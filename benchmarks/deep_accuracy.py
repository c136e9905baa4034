"""Where the deep families win and lose, on simulated people whom they were not tuned on."""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from tests.training.fitting import bundle_without_head
from tests.training.known_studies import converted
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort, simulate_with_truth
from trajecta.cohort.tasks import STANDARD_TASKS, prediction_points
from trajecta.inference.risk import RiskModel
from trajecta.training.study import SplitSettings, Study

TRAINING_COHORTS = int(sys.argv[1]) if sys.argv[1:] else 1
TASKS = {"normal_to_mci": "mci_age", "mci_to_dementia": "dementia_age"}
MODELS = {
    "last_visit": {},
    "ensemble": {},
    "hazards": {},
    "cnn": {},
    "cnn, square stem": {"family": "cnn", "stem": "square", "members": 2},
    "autoencoder": {},
    "autoencoder, no decoders": {"family": "autoencoder", "decoders": False},
    "autoencoder, no SNPs": {"family": "autoencoder", "snps": False},
    "autoencoder, no emphasis": {"family": "autoencoder", "emphasise": False},
    "snapshot, ridge": {"family": "snapshot"},
    "snapshot, forest": {"family": "snapshot", "learner": "forest"},
    "snapshot, network": {"family": "snapshot", "learner": "network"},
}


def study_of(cohort, task):
    return Study(task, STANDARD_TASKS[task], cohort, SplitSettings(test_fraction=0, folds=2))


def scores(name, study, test, onsets):
    """Against the true onsets, before the curve head."""
    points = prediction_points(test, study.task)
    bundle = bundle_without_head(study, "model", **{"family": name} | MODELS[name])
    risk = RiskModel(bundle).scores(test.histories, points.rows)[:, 1]
    (truth,) = converted(test, points, onsets, [study.task.horizon_years]).T
    return roc_auc_score(truth, risk), np.mean((risk - truth) ** 2)


def main():
    seeds = range(20, 20 + TRAINING_COHORTS)
    cohorts = [simulate_cohort(SimulatorSettings(people=1280, seed=seed)) for seed in seeds]
    studies = {task: [study_of(cohort, task) for cohort in cohorts] for task in TASKS}
    test, truth = simulate_with_truth(SimulatorSettings(people=4000, seed=19))

    def cell(name, task):
        onsets = truth[TASKS[task]].fillna(np.inf).to_numpy()
        found = [scores(name, study, test, onsets) for study in studies[task]]
        return "{:.3f} / {:.3f}".format(*np.mean(found, axis=0))

    rows = ([name, *(cell(name, task) for task in TASKS)] for name in MODELS)
    print_table("AUC / Brier score on 4,000 other people", ["Model", *TASKS], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
