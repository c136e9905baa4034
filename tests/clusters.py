"""A real Dask cluster on loopback, started as its users start one."""

import json
import os
import sys
from contextlib import ExitStack, contextmanager

from tests.processes import running, wait_until

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask_cluster(folder, workers, threads=1):
    """Yields the scheduler's address once every worker has joined. Logs go to `folder`."""
    from distributed import Client

    contact = folder / "scheduler.json"
    common = [*LOOPBACK, "--scheduler-file", contact]
    env = os.environ | {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ExitStack() as stack:
        scheduler = [*DASK, "scheduler", *common, "--port", "0"]
        stack.enter_context(running(scheduler, folder / "scheduler.log"))
        for number in range(workers):
            worker = [*DASK, "worker", *common, "--no-nanny", "--nthreads", threads]
            stack.enter_context(running(worker, folder / f"worker{number}.log", env=env))
        address = wait_until(lambda: json.loads(contact.read_bytes())["address"])
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address
