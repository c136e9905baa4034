"""The mixed-model engine beside its peers, one thread each, and its growth with the cohort."""

import os
import shutil
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_seconds, fresh_seed, print_table
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.features import fit_trajectories

MEASURES = 122
LME4 = """
suppressMessages(library(lme4))
arguments <- commandArgs(TRUE)
visits <- read.csv(arguments[1])
terms <- c("age", "age + I(age^2)")[as.integer(arguments[2])]
fit <- function(measure) suppressWarnings(suppressMessages(lmer(
  as.formula(sprintf("%s ~ %s + (%s | subject)", measure, terms, terms)), visits)))
measures <- setdiff(names(visits), c("subject", "age"))
invisible(fit(measures[1]))
for (measure in measures) {
  seconds <- system.time(result <- fit(measure))
  cat(seconds[["user.self"]] + seconds[["sys.self"]], format(REMLcrit(result), digits = 15), "\\n")
}
"""


def standardised_visits(people, seed, measures=MEASURES):
    """Centred and scaled, without which the peers stop far short of the optimum."""
    cohort = simulate_cohort(SimulatorSettings(people=people, seed=seed, snps=0))
    numbers = cohort.visits[["age", *cohort.measures[:measures]]].astype(float).copy()
    return ((numbers - numbers.mean()) / numbers.std()).assign(subject=cohort.histories.person)


def ours(visits, measures, degree, engine="numba"):
    start = time.process_time()
    fits = fit_trajectories(visits, measures, degree, engine)
    seconds = time.process_time() - start
    return seconds / len(measures), [fit.reml_criterion for fit in fits.values()]


def statsmodels(visits, measures, degree):
    return ours(visits, measures, degree, "statsmodels")


def mixedlm_rs(visits, measures, degree):
    from mixedlm_rs import MixedLM

    seconds, criteria = 0, []
    for measure in measures:
        seen = visits[["subject", "age", measure]].dropna().to_numpy()
        design = np.vander(seen[:, 1], degree + 1, increasing=True)
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            result = MixedLM(seen[:, 2], design, seen[:, 0].astype(int), exog_re=design).fit()
        seconds += time.process_time() - start
        criteria.append(-2 * result.llf)
    return seconds / len(measures), criteria


def lme4(visits, measures, degree):
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "fit.R"), Path(folder, "visits.csv")
        script.write_text(LME4)
        visits[["subject", "age", *measures]].to_csv(table, index=False)
        lines = subprocess.check_output(["Rscript", script, table, str(degree)], text=True)
    seconds, criteria = np.loadtxt(lines.splitlines()).T
    return seconds.mean(), criteria


def against_peers(seed):
    visits = standardised_visits(1600, seed)
    measures = list(visits.columns.drop(["subject", "age"]))
    # The slow peers fit a sample of the measures; the ratio is to our time on all of them.
    peers = {"mixedlm-rs": (mixedlm_rs, 1), "lme4": (lme4, 10), "statsmodels": (statsmodels, 61)}
    if not shutil.which("Rscript"):
        print("lme4 is left out: Rscript is not installed.")
        del peers["lme4"]
    rows = []
    for degree in (1, 2):
        ours(visits, measures[:1], degree)
        seconds, criteria = ours(visits, measures, degree)
        rows.append([degree, "Trajecta", len(measures), 1000 * seconds, 1.0, "-"])
        for name, (peer, step) in peers.items():
            theirs, their_criteria = peer(visits, measures[::step], degree)
            worst = float(np.max(np.array(criteria[::step]) - their_criteria))
            rows.append([degree, name, len(their_criteria), 1000 * theirs, theirs / seconds, worst])
    header = [
        "degree",
        "engine",
        "measures",
        "ms a measure",
        "ratio",
        "our deviance - theirs, worst",
    ]
    print_table("Mixed models on 1,600 people", header, rows)


def growth(seed):
    rows = []
    for people in (1600, 16_000, 160_000):
        visits = standardised_visits(people, seed, measures=20)
        measures = list(visits.columns.drop(["subject", "age"]))
        seconds = best_seconds(lambda v=visits, m=measures: fit_trajectories(v, m)) / len(measures)
        tracemalloc.start()
        fit_trajectories(visits, measures)
        rows.append([f"{people:,}", 1000 * seconds, tracemalloc.get_traced_memory()[1] / 1e6])
        tracemalloc.stop()
    rows = [[*row, row[1] / rows[0][1], row[2] / rows[0][2]] for row in rows]
    header = ["people", "ms a measure", "peak MB", "time, relative", "memory, relative"]
    print_table("Growth of the engine", header, rows)


if __name__ == "__main__":
    os.environ.update(RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with threadpool_limits(1):
        against_peers(fresh_seed())
        growth(fresh_seed())
