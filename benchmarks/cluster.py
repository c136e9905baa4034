"""Cross-validation, a sweep and batch scoring: in one process, and on one and two Dask workers."""

import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from joblib import parallel_config
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from tests.clusters import dask_cluster
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.tasks import STANDARD_TASKS
from trajecta.inference.risk import RiskModel
from trajecta.inference.scoring import PEOPLE_PER_JOB, score_cohort
from trajecta.memory.tournament.simulation import Simulation
from trajecta.memory.tournament.sweep import sweep
from trajecta.parallel import SCHEDULER_VARIABLE
from trajecta.training.cross_validation import train_candidates
from trajecta.training.recipes import Recipe
from trajecta.training.study import SplitSettings, Study

TASK = "mci_to_dementia"
TRAINED, SCORED = 3_000, 8 * PEOPLE_PER_JOB
MILLION = 1_000_000
PROJECTED_WORKERS = (2, 6, 16)


def cohort_of(people):
    return simulate_cohort(SimulatorSettings(people=people, snps=0))


def workloads(trained, scored, stored):
    """By name: the work, and for a projection its people and its jobs for a million of them."""
    split = SplitSettings()
    study = Study(TASK, STANDARD_TASKS[TASK], cohort_of(trained), split)

    def train():
        return train_candidates([study], Recipe.parse("ensemble", {}))[TASK]

    def cross_validate():
        candidate = train()
        return candidate.bundle.digest, candidate.out_of_fold.tobytes()

    def simulate():
        scores = sweep(Simulation(trials=1_000), stored)
        return [(score.label, score.ser, score.cer) for score in scores]

    model, cohort = RiskModel(train().bundle), cohort_of(scored)
    cohort.histories  # noqa: B018  (made once, outside the timing)
    return {
        "Cross-validation": (cross_validate, trained, split.folds + 1),
        "Memory sweep": (simulate, None, None),
        "Batch scoring": (
            lambda: score_cohort(model, cohort)["risk"].to_numpy().tobytes(),
            scored,
            MILLION / PEOPLE_PER_JOB,
        ),
    }


def measure(work):
    """The result, the seconds that passed, and this process's own share of them."""
    wall, own = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - own


def main():
    with parallel_config(backend="sequential"), threadpool_limits(1):
        warm_up = workloads(300, 10, [1_000])
        timed = workloads(TRAINED, SCORED, [6_000, 9_000])
        warm_up["Memory sweep"][0]()
        runs = {name: [measure(work)] for name, (work, _, _) in timed.items()}
    for workers in (1, 2):
        with (
            tempfile.TemporaryDirectory() as folder,
            dask_cluster(Path(folder), workers) as address,
            patch.dict(os.environ, {SCHEDULER_VARIABLE: address}),
        ):
            for work, _, _ in warm_up.values():
                work()
            for name, (work, _, _) in timed.items():
                runs[name].append(measure(work))

    print_table(
        f"Scaling on {os.cpu_count()} cores, which the workers share with the scheduler",
        ["Work", "People", "One process (s)", "1 worker (s)", "2 workers (s)", "Speed-up", "Same"],
        [
            [name, timed[name][1] or "", alone[1], one[1], two[1], one[1] / two[1], same]
            for name, (alone, one, two) in runs.items()
            for same in ["yes" if alone[0] == one[0] == two[0] else "NO"]
        ],
    )
    rows = []
    for name, (_, people, jobs) in timed.items():
        if people:
            _, seconds, own = runs[name][1]
            times = [own + (seconds - own) / min(count, jobs) for count in PROJECTED_WORKERS]
            rows.append([name, *(each * MILLION / people for each in times)])
    print_table(
        "Projected seconds for a million people: linear in people, the client's share not divided",
        ["Work", *(f"{count} workers" for count in PROJECTED_WORKERS)],
        rows,
    )


if __name__ == "__main__":
    main()
