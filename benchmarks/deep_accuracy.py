"""Where the deep families win and lose, on simulated people whom they were not tuned on."""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from trajecta.bundle.store import Manifest
from trajecta.cohort.histories import carry_forward
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.tasks import STANDARD_TASKS, prediction_points
from trajecta.inference.latent import LatentModel
from trajecta.inference.risk import RiskModel
from trajecta.training.cross_validation import Trainer
from trajecta.training.recipes import Recipe

TRAINING_COHORTS = int(sys.argv[1]) if sys.argv[1:] else 1
TASKS = ("normal_to_mci", "mci_to_dementia")
MODELS = {
    "last_visit": {},
    "ensemble": {},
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


def trainer(name, cohort):
    return Trainer(Recipe.parse(name, MODELS[name]), cohort.histories, False, 0)


def scores(name, task, cohort, test):
    trained, preparation = trainer(name, cohort).fit(prediction_points(cohort, task))
    points = prediction_points(test, task)
    known = points.label >= 0
    inputs = trained.encoder.encode(preparation.apply(test.histories), points.rows[known])
    risk = trained.probabilities(inputs)[:, 1]
    labels, weights = points.label[known], points.weights[known]
    brier = np.average((risk - labels) ** 2, weights=weights)
    return roc_auc_score(labels, risk, sample_weight=weights), brier


def reconstruction_errors(cohort, test):
    """Each estimate's root mean square error at the visit after a point, in SDs of the measure."""
    task, histories = STANDARD_TASKS["mci_to_dementia"], test.histories
    contract = {"model": "autoencoder", "task": task.model_dump(), "classes": ["no", "yes"]}
    points = prediction_points(cohort, task)
    manifest = Manifest("risk", "benchmark", contract)
    bundle = trainer("autoencoder", cohort).fit_and_export(points, points.rows, manifest)
    rows = np.setdiff1d(prediction_points(test, task).rows, histories.latest)
    past, truth = histories.up_to(rows), histories.values[rows + 1]
    ages = histories.age[rows + 1, None]
    rebuilt, _ = LatentModel(RiskModel(bundle)).reconstruct(past, ages, histories.measures)
    seen, starts = ~np.isnan(past.values), past.offsets[:-1]
    counts = np.add.reduceat(seen, starts)
    estimates = {
        "reconstruction": rebuilt[:, 0],
        "the latest value": carry_forward(past.values, past.offsets)[past.latest],
        "the person's mean": np.add.reduceat(np.nan_to_num(past.values), starts) / counts.clip(1),
    }
    truth[counts == 0] = np.nan
    imaging = np.array([is_imaging(name) for name in histories.measures])
    for name, estimate in estimates.items():
        squares = ((estimate - truth) / np.nanstd(truth, axis=0)) ** 2
        yield [name, *(float(np.nanmean(squares[:, of]) ** 0.5) for of in (~imaging, imaging))]


def main():
    seeds = range(20, 20 + TRAINING_COHORTS)
    cohorts = [simulate_cohort(SimulatorSettings(people=1280, seed=seed)) for seed in seeds]
    test = simulate_cohort(SimulatorSettings(people=4000, seed=19))

    def cell(name, task):
        found = [scores(name, STANDARD_TASKS[task], cohort, test) for cohort in cohorts]
        return "{:.3f} / {:.3f}".format(*np.mean(found, axis=0))

    rows = ([name, *(cell(name, task) for task in TASKS)] for name in MODELS)
    print_table("AUC / Brier score on 4,000 other people", ["Model", *TASKS], rows)
    header = ["Estimate of the next visit", "Scores", "Imaging"]
    print_table("Error, in SDs", header, reconstruction_errors(cohorts[0], test))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
