"""Starting the command, and scoring one person or 100,000."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.cohorts import shaped_visits
from benchmarks.timing import best_seconds, fresh_seed, print_table, run_command
from tests.training.fitting import final_trainer
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import STANDARD_TASKS
from trajecta.cohort.writing import write_csv
from trajecta.inference.risk import RiskModel
from trajecta.training.cross_validation import train_candidates
from trajecta.training.recipes import Recipe
from trajecta.training.study import SplitSettings, Study

LOOPED_PEOPLE = 100


def start_up(folder):
    commands = {
        "import pandas and onnxruntime": ["python", "-c", "import trajecta, pandas, onnxruntime"],
        "trajecta --help": ["trajecta", "--help"],
        "trajecta predict, one person": [
            "trajecta",
            "predict",
            "one.csv",
            "--model",
            "model",
            "--out",
            "out.csv",
        ],
    }
    runs = {
        name: min(run_command(*command, cwd=folder) for _ in range(7))
        for name, command in commands.items()
    }
    imports = next(iter(runs.values()))[0]
    rows = [[name, seconds, peak, seconds / imports] for name, (seconds, peak) in runs.items()]
    print_table("Start-up", ["command", "seconds", "peak MB", "relative"], rows)


def looped(trained, preparation, visits):
    """One person at a time, with pandas and scikit-learn on the same features and ensemble."""
    risks = []
    for _, own in visits.groupby("subject", observed=True):
        histories = preparation.apply(Cohort(own.reset_index(drop=True), "").histories)
        risks.append(
            trained.probabilities(trained.encoder.encode(histories, histories.latest))[0, 1]
        )
    return risks


def batch(folder, study, recipe, model, seed):
    trained, preparation = final_trainer(study, recipe).fit(), study.fitted[-1].preparation
    rows = []
    for people in (10_000, 100_000):
        visits = shaped_visits(people, len(study.cohort.measures), seed)
        write_csv(visits, folder / "many.csv")
        command = ["trajecta", "predict", "many.csv", "--model", "model", "--out", "out.csv"]
        seconds, peak = run_command(*command, cwd=folder)
        histories = Cohort(visits, "").histories
        in_python = best_seconds(lambda h=histories: model.predict(h), 1, time.perf_counter)

        sample = visits.iloc[: histories.offsets[LOOPED_PEOPLE]]
        start = time.perf_counter()
        risks = looped(trained, preparation, sample)
        loop = (time.perf_counter() - start) / LOOPED_PEOPLE
        scores = model.scores(histories, histories.latest[:LOOPED_PEOPLE])[:, 1]
        assert np.allclose(scores, risks, atol=1e-5)
        size = (folder / "many.csv").stat().st_size / 1e6
        rows.append(
            [f"{people:,}", size, seconds, peak, in_python, 1000 * loop, loop * people / seconds]
        )
    header = [
        "people",
        "file MB",
        "command s",
        "peak MB",
        "Python s",
        "loop ms a person",
        "loop / command",
    ]
    print_table("Scoring a file with the default ensemble", header, rows)


if __name__ == "__main__":
    seed, task = fresh_seed(), "mci_to_dementia"
    cohort = simulate_cohort(SimulatorSettings(seed=seed, snps=0))
    study = Study(task, STANDARD_TASKS[task], cohort, SplitSettings(folds=2))
    recipe = Recipe.parse("ensemble", {})
    bundle = train_candidates([study], recipe)[task].bundle
    with tempfile.TemporaryDirectory() as scratch:
        bundle.write(Path(scratch, "model"))
        write_csv(cohort.visits.iloc[: cohort.offsets[1]], Path(scratch, "one.csv"))
        start_up(Path(scratch))
        batch(Path(scratch), study, recipe, RiskModel(bundle, threads=0), seed + 1)
