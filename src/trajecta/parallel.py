"""Independent jobs, run on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], label: str) -> list[Result]:
    """`work` applied to each job, in order, with progress on a terminal.

    `work` and the jobs are pickled, and a result must depend on its job alone.
    """
    workers = -1 if len(jobs) > 1 else 1
    results = Parallel(n_jobs=workers, return_as="generator")(delayed(work)(job) for job in jobs)
    return list(tqdm(results, desc=label, total=len(jobs), disable=None, leave=False))
