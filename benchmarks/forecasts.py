"""Forecasts: their errors on real and simulated people, and the time that fitting takes.

PAQUID needs TRAJECTA_REFERENCE_DATA. Leaspy needs other versions of NumPy and pandas than ours, so
it runs only where TRAJECTA_LEASPY_PYTHON names the interpreter of an environment that has it.
"""

import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cohorts import shaped_visits
from benchmarks.timing import best_seconds, fresh_seed, print_table
from tests.models.forecast import cohorts
from tests.models.forecast.cohorts import EVERYONE, cross_validated, fitted, has_fallen, of_people
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.table import Cohort
from trajecta.inference.forecast import ForecastModel
from trajecta.metrics.forecasts import LaterVisits
from trajecta.reading import read_file
from trajecta.training.forecasting import fit_forecaster

HEADER = ["measure", "error", "last value's error", "80% interval covers"]
BEST_SCORES = {"mmse": 30, "ist": 40, "bvrt": 15}  # Leaspy takes 0 for the best and 1 for the worst


def row(label, errors):
    return [
        label,
        *(float(f"{x:.4g}") for x in (errors.error, errors.carried_error)),
        errors.coverage,
    ]


def paquid(cohort):
    pairs = cross_validated(cohort)
    rows = [row(name, pairs.errors(name)) for name in pairs.measures]
    fallen = pairs.errors("mmse", has_fallen(cohort.histories, pairs))
    print_table(
        "PAQUID, folds of ID mod 5", HEADER, [*rows, row("mmse, after a fall of 4", fallen)]
    )


def against_leaspy(cohort, python):
    """Both learn from the same three scores, of all but the first fold, and forecast that fold."""
    cohort = replace(cohort, visits=cohort.visits[["subject", "age", *BEST_SCORES]])
    is_held = cohort.histories.subjects.astype(int) % 5 == 0
    training, held = of_people(cohort, ~is_held), of_people(cohort, is_held).histories
    ours = best_seconds(lambda: fit_forecaster(training, EVERYONE))
    pairs = LaterVisits.of(fitted(training), held)
    starts = np.unique(pairs.earlier)
    best = np.array([*BEST_SCORES.values()])

    def save(histories, names, path):
        index = {"ID": names[histories.person], "TIME": histories.age}
        scores = dict(zip(BEST_SCORES, (1 - histories.values / best).T, strict=True))
        pd.DataFrame(index | scores).dropna(subset=[*scores], how="all").to_csv(path, index=False)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(training.histories, training.histories.subjects, folder / "training.csv")
        save(held.up_to(starts), starts, folder / "histories.csv")
        asked = {"ID": pairs.earlier, "TIME": held.age[pairs.earlier] + pairs.years}
        pd.DataFrame(asked).to_csv(folder / "asked.csv", index=False)
        subprocess.run([python, "-c", _LEASPY], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        theirs, scaled = float((folder / "seconds").read_text()), np.load(folder / "answers.npy")
    peer = replace(pairs, value=(1 - scaled) * best)
    rows = [[name, pairs.errors(name).error, peer.errors(name).error] for name in BEST_SCORES]
    rows += [["CPU seconds to fit", ours, theirs], ["times as fast", theirs / ours, 1]]
    print_table("PAQUID's first fold, three scores alone", ["", "Trajecta", "Leaspy"], rows)


def simulated():
    seed = fresh_seed()
    training, new = (simulate_cohort(SimulatorSettings(seed=seed + k, snps=0)) for k in (0, 1))
    pairs = LaterVisits.of(fitted(training), new.histories)
    errors = {name: pairs.errors(name) for name in pairs.measures}
    shown = "adas13", "mmse", "hippocampus", "ventricles", "entorhinal"
    better = sum(own.verdict == "better" for own in errors.values())
    title = (
        f"Simulated, 1,600 people and as many new: better for {better} of {len(errors)} measures"
    )
    print_table(title, HEADER, [row(name, errors[name]) for name in shown])


def speed():
    rows = []
    for people, measures, run in (
        (1280, 130, 1),
        (400, 8, 1),
        (4000, 8, 1),
        (400, 8, 10),
        (400, 8, 100),
    ):
        cohort = Cohort(shaped_visits(people, measures, fresh_seed(), run), "shaped")
        bundle, histories = fit_forecaster(cohort, EVERYONE), cohort.histories
        model, one = ForecastModel(bundle), histories.up_to(histories.latest[:1])
        times = [
            best_seconds(lambda cohort=cohort: fit_forecaster(cohort, EVERYONE), 1),
            1000 * best_seconds(lambda bundle=bundle: ForecastModel(bundle)),
            1000 * best_seconds(lambda model=model, one=one: model.forecast(one, [1, 2])),
            best_seconds(lambda model=model, own=histories: model.forecast(own, [1, 2]), 1),
        ]
        size = sum(map(len, bundle.files.values())) / 1000
        rows.append([people, measures, len(histories.age), size, *times])
    header = ["people", "measures", "visits", "kB", "fit, s", "load, ms", "one, ms", "everyone, s"]
    print_table("CPU time", header, rows)


_LEASPY = """
import pathlib, time
import numpy as np, pandas as pd
from leaspy.io.data import Data
from leaspy.models import LogisticModel

def read(name):
    return pd.read_csv(name, dtype={"ID": str})

model, quiet = LogisticModel("paquid", source_dimension=2), {"seed": 0, "progress_bar": False}
training, histories = (Data.from_dataframe(read(f)) for f in ("training.csv", "histories.csv"))
start = time.process_time()
model.fit(training, "mcmc_saem", n_iter=2000, **quiet)  # a fifth of its default
pathlib.Path("seconds").write_text(str(time.process_time() - start))
people = model.personalize(histories, "mean_posterior", **quiet)
asked = read("asked.csv")
answers = np.full((len(asked), 3), np.nan)
for person, own in asked.groupby("ID"):
    if person in histories.individuals:
        answers[own.index] = model.estimate({person: own["TIME"].tolist()}, people)[person]
np.save("answers.npy", answers)
"""

if __name__ == "__main__":
    if reference := os.environ.get("TRAJECTA_REFERENCE_DATA"):
        paquid(real := read_file(Path(reference) / "paquid.csv"))
        if leaspy := os.environ.get("TRAJECTA_LEASPY_PYTHON"):
            against_leaspy(real, leaspy)
    laboratory = cross_validated(cohorts.laboratory_values())
    print_table(
        "pbcseq, likewise", HEADER, [row(n, laboratory.errors(n)) for n in laboratory.measures]
    )
    simulated()
    speed()
