"""Independent jobs, run on this machine's cores or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

SCHEDULER_VARIABLE = "TRAJECTA_DASK_SCHEDULER"


def run_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], label: str) -> list[Result]:
    """`work` applied to each job, in order, with progress on a terminal.

    `work` and the jobs are pickled. A result must depend on its job alone, and `work` must not
    change its job: a large array that several jobs hold reaches each worker once, and is shared.
    """
    if len(jobs) < 2:
        return [work(job) for job in jobs]

    from tqdm import tqdm

    return list(tqdm(_results(work, jobs), desc=label, total=len(jobs), disable=None, leave=False))


def _results(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    if address := os.environ.get(SCHEDULER_VARIABLE):
        from trajecta.cluster import run_on_cluster

        yield from run_on_cluster(address, work, jobs)
    else:
        from joblib import Parallel, delayed

        # A worker that has grown by importing torch is replaced, which loses nothing.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        # Copy-on-write, since Numba would compile each kernel again for read-only arrays.
        pool = Parallel(n_jobs=-1, return_as="generator", mmap_mode="c")
        yield from pool(delayed(work)(job) for job in jobs)
