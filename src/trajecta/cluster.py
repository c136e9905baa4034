"""Jobs on a Dask cluster.

joblib's Dask backend would be shorter, but it scatters arrays, which are lost with their worker,
lets workers log errors that may quote patients' values, and accepts workers with other software.
"""

import io
import pickle
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import dask
import numpy as np
from distributed import Client, KilledWorker

from trajecta.errors import UserError
from trajecta.installation import PACKAGE, source_digest
from trajecta.threads import one_thread

LARGE_BYTES = 1 << 16
CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 120
NUMERICAL_LIBRARIES = ("numba", "numpy", "onnxruntime", "scikit-learn", "scipy", "torch")

# Seeds and thread limits belong to a whole process, so jobs side by side would change each other.
_one_job_at_a_time = threading.Lock()


def run_on_cluster(
    address: str, work: Callable[[Any], Any], jobs: Sequence[Any]
) -> Generator[Any, None, None]:
    """Yield each job's result, in order. The work of a worker that is lost is done again."""
    packed = [_pack(partial(work, job)) for job in jobs]
    uses = Counter(key for _, large in packed for key in large)
    shared = {key: part for _, large in packed for key, part in large.items() if uses[key] > 1}
    quiet = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with dask.config.set(quiet), _connect(address) as client:
        submit = partial(client.submit, pure=False)
        # As a task's result, an array travels once to each worker and can be made again.
        # Scattered data would be lost with the worker that holds it.
        held = {key: submit(lambda part: part, part) for key, part in shared.items()}
        futures = [
            submit(_run, installation(), job, {key: held.get(key, large[key]) for key in large})
            for job, large in packed
        ]
        for future in futures:
            try:
                result, error = future.result()
            except KilledWorker:
                raise UserError(
                    f"Several workers of {address} died on the same job, most likely for lack of "
                    "memory. Give each worker more."
                ) from None
            if error:
                raise error
            yield result


@cache
def installation() -> dict[str, str]:
    """The versions that a worker must share with this machine to give the same results."""
    releases = {name: version(name).partition("+")[0] for name in NUMERICAL_LIBRARIES}
    return {"trajecta": source_digest(PACKAGE)[:12], **releases}


def _connect(address: str) -> Any:
    try:
        client: Any = Client(  # type: ignore[no-untyped-call]
            address, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address} ({error}). Correct TRAJECTA_DASK_SCHEDULER, "
            "or unset it to work on this machine."
        ) from None
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except TimeoutError:
        client.close()
        raise UserError(
            f"The Dask scheduler has no workers. Start some: `dask worker {address} --nthreads 1`."
        ) from None
    return client


def _pack(job: Callable[[], Any]) -> tuple[bytes, dict[int, Any]]:
    """The job pickled without its large arrays and files, and those by their identity."""
    large = {}

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: Any) -> int | None:
            size = part.nbytes if type(part) is np.ndarray else type(part) is bytes and len(part)
            if size < LARGE_BYTES:
                return None
            large[id(part)] = part
            return id(part)

    stream = io.BytesIO()
    Packer(stream).dump(job)
    return stream.getvalue(), large


def _run(sender: dict[str, str], job: bytes, large: dict[int, Any]) -> tuple[Any, Exception | None]:
    """An error is returned, not raised: Dask would log it, and it may quote a patient's values."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            # NumPy rounds sums differently in an array that the network left unaligned.
            part = large[key]
            return part if type(part) is bytes else np.require(part, requirements=("A", "W"))

    try:
        for name, own in installation().items():
            if own != sender[name]:
                raise UserError(
                    f"A Dask worker has {name} {own} and this machine has {sender[name]}, which "
                    "could change results. Start the workers from the same installation or image."
                )
        work = Unpacker(io.BytesIO(job)).load()
        with _one_job_at_a_time, one_thread():
            return work(), None
    except Exception as error:
        error.add_note(f"On the worker:\n{traceback.format_exc()}")
        return None, error
