"""Independent jobs, run on this machine's cores or on a Dask cluster."""

import atexit
import gc
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from trajecta.errors import UserError

Job = TypeVar("Job")
Result = TypeVar("Result")
Step = TypeVar("Step")

SCHEDULER_VARIABLE = "TRAJECTA_DASK_SCHEDULER"
PROGRESS_SECONDS = 10  # between lines, where there is no terminal


@dataclass
class _Steps:
    """What the steps of one `run_side_by_side` share. The step that holds `turn` is running."""

    turn: threading.Condition = field(default_factory=threading.Condition)
    errors: list[BaseException] = field(default_factory=list)


_steps: ContextVar[_Steps | None] = ContextVar("steps", default=None)


def run_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], label: str) -> list[Result]:
    """`work` applied to each job, in order, with progress on stderr.

    `work` and the jobs are pickled. A result must depend on its job alone, and `work` must not
    change its job, because jobs that hold the same large array may share one copy of it.
    """
    if len(jobs) < 2:
        return [work(job) for job in jobs]

    from tqdm import tqdm

    steps, results, reported = _steps.get(), [], time.monotonic()
    with (
        closing(_start(work, jobs)) as pending,
        tqdm(desc=label, total=len(jobs), disable=None, leave=False) as bar,
        _letting_others_run(steps),
    ):
        for result in pending:
            if steps and steps.errors:
                raise CancelledError
            results.append(result)
            bar.update()
            if bar.disable and time.monotonic() - reported > PROGRESS_SECONDS:
                sys.stderr.write(f"{label}: {len(results)} of {len(jobs)} jobs\n")
                reported = time.monotonic()
    return results


def run_side_by_side(
    work: Callable[[Step], None], upstream: Mapping[Step, Collection[Step]]
) -> None:
    """Call `work` on each step once its upstream steps are done. The first failure stops them all.

    A step gives way to the next only while it waits in `run_jobs`. So the steps' jobs share the
    workers, and the code of two steps never runs at once: none of it need be thread-safe.
    """
    steps, waiting, done = _Steps(), list(upstream), set[Step]()

    def is_next(step: Step) -> bool:
        return step is next((each for each in waiting if done.issuperset(upstream[each])), None)

    def take(step: Step) -> None:
        _steps.set(steps)
        with steps.turn:
            steps.turn.wait_for(lambda: steps.errors or is_next(step))
            waiting.remove(step)
            steps.turn.notify_all()
            try:
                if not steps.errors:
                    work(step)
                    done.add(step)
            except BaseException as error:
                steps.errors.append(error)
            steps.turn.notify_all()

    threads = [threading.Thread(target=take, args=[step], daemon=True) for step in upstream]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except KeyboardInterrupt as interrupt:
        steps.errors.append(interrupt)
        raise
    # A job that fails takes the workers down, and other steps may be the first to notice.
    causes = [error for error in steps.errors if not isinstance(error, CancelledError)]
    for error in causes:
        if len(causes) == 1 or isinstance(error, UserError | OSError | SystemExit):
            raise error
    if causes:
        raise BaseExceptionGroup("Several steps failed", causes)


def collect_garbage_less_often() -> None:
    """The scientific libraries make millions of lasting objects, which each collection walks."""
    gc.set_threshold(100_000, 20, 20)
    atexit.register(gc.freeze)  # or the collections at exit take seconds


@contextmanager
def _letting_others_run(steps: _Steps | None) -> Iterator[None]:
    if steps is None:
        yield
        return
    token = _steps.set(None)
    steps.turn.release()
    try:
        yield
    finally:
        steps.turn.acquire()
        _steps.reset(token)


def _start(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Generator[Result, None, None]:
    if address := os.environ.get(SCHEDULER_VARIABLE):
        from trajecta.cluster import run_on_cluster

        return run_on_cluster(address, work, jobs)

    from joblib import Parallel, delayed, effective_n_jobs

    if effective_n_jobs(-1) == 1:  # here and now, so that no other step runs meanwhile
        return (result for result in [work(job) for job in jobs])
    warnings.filterwarnings("ignore", r"A worker stopped while|\d+ tasks ", module=".*joblib")
    pool = Parallel(
        n_jobs=-1,
        return_as="generator",
        initializer=_prepare_worker,
        # Copy-on-write, since Numba would compile each kernel again for read-only arrays.
        mmap_mode="c",
        # joblib has one folder of mapped arrays at a time, which another step could empty.
        max_nbytes=None if _steps.get() else "1M",
    )
    return _naming_lost_workers(pool(delayed(work)(job) for job in jobs))


def _naming_lost_workers(results: Iterator[Result]) -> Generator[Result, None, None]:
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        yield from results
    except TerminatedWorkerError:
        raise UserError(
            "A worker process was killed, most likely for lack of memory. Free some, or set "
            "LOKY_MAX_CPU_COUNT to use fewer workers."
        ) from None


def _prepare_worker() -> None:
    from joblib.externals.loky import process_executor

    collect_garbage_less_often()
    # loky replaces a worker that grows by 300 MB, as importing torch makes it do.
    process_executor._MAX_MEMORY_LEAK_SIZE = 2 << 30
