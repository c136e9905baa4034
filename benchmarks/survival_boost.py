"""One default fit for every horizon, beside SurvivalBoost, and as the people grow.

TRAJECTA_HAZARDOUS_PYTHON names the interpreter of an environment that has `hazardous`.
"""

import os
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import trajecta
from benchmarks.timing import fresh_seed, print_table
from tests.real_cohorts import PAQUID_YEARS, in_the_peers_folds
from tests.training.known_studies import LEAVING, known_study
from trajecta.cohort.tasks import Task, prediction_points
from trajecta.inference.risk import RiskModel
from trajecta.reading import read_file

PEER = """
import sys, time, numpy as np, pandas as pd
from hazardous import SurvivalBoost
given = np.load(sys.argv[1])
outcomes = pd.DataFrame({"event": given["event"], "duration": given["duration"]})
start = time.process_time()
model = SurvivalBoost(show_progressbar=False, random_state=0).fit(given["seen"], outcomes)
seconds = time.process_time() - start
risks = model.predict_cumulative_incidence(given["unseen"], given["years"])[:, 1]
np.savez(sys.argv[1], seconds=seconds, risks=risks)
"""


def summaries(cohort):
    """At each visit: age, sex, education, and each score's latest, mean and change so far."""
    visits, subject = cohort.visits, cohort.visits["subject"]
    latest = visits[list(cohort.measures)].groupby(subject).ffill()
    mean = latest.groupby(subject).expanding().mean().droplevel(0).sort_index()
    first = latest.groupby(subject).transform("first").where(latest.notna())
    personal = [visits["age"], visits["sex"] == "M", visits["education"]]
    return pd.concat([*personal, latest, mean, latest - first], axis=1).to_numpy(dtype=float)


def on_paquid(cohort, python):
    points, features = prediction_points(cohort, Task()), summaries(cohort)
    seconds = {"Trajecta": [], "SurvivalBoost": []}

    def ours(seen, rows):
        visits = cohort.visits[seen[cohort.histories.person]].reset_index(drop=True)
        start = time.process_time()
        model = trajecta.fit(visits, horizon_years=5)
        seconds["Trajecta"].append(time.process_time() - start)
        # Unscreened, since the peer also scores the one visit that has no measure.
        return RiskModel(model.bundle).risks(cohort.histories, rows, PAQUID_YEARS)

    def theirs(seen, rows):
        own = points.take(seen[points.person] & (points.outcomes.end > 0))
        duration = np.fmax(own.outcomes.well, own.outcomes.ill)
        given = {"seen": features[own.rows], "unseen": features[rows], "years": PAQUID_YEARS}
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "data.npz")
            np.savez(path, event=own.outcomes.seen_ill.astype(int), duration=duration, **given)
            environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": ""}
            subprocess.run([python, "-c", PEER, path], check=True, env=environment)
            with np.load(path) as result:
                seconds["SurvivalBoost"].append(float(result["seconds"]))
                return result["risks"]

    models = {"Trajecta": ours} | ({"SurvivalBoost": theirs} if python else {})
    for name, fit_and_predict in models.items():
        scores = [
            f"{auc:.3f} / {brier:.4f}" for auc, brier in in_the_peers_folds(cohort, fit_and_predict)
        ]
        median = np.median(seconds[name])
        yield [name, *scores, median, median / np.median(seconds["Trajecta"])]


def growth():
    for people in (1600, 16_000, 160_000):
        cohort, _ = known_study(LEAVING, people, fresh_seed())
        tracemalloc.start()
        start = time.perf_counter()
        trajecta.fit(cohort.visits)
        yield [f"{people:,}", time.perf_counter() - start, tracemalloc.get_traced_memory()[1] / 1e6]
        tracemalloc.stop()


if __name__ == "__main__":
    with threadpool_limits(1):
        if folder := os.environ.get("TRAJECTA_REFERENCE_DATA"):
            paquid = read_file(Path(folder, "paquid.csv"))
            header = ["AUC / Brier", *(f"{year:g} years" for year in PAQUID_YEARS)]
            rows = on_paquid(paquid, os.environ.get("TRAJECTA_HAZARDOUS_PYTHON"))
            print_table("PAQUID", [*header, "CPU seconds a fit", "relative"], rows)
        print_table("`trajecta.fit`", ["people", "seconds", "peak MB in this process"], growth())
