"""Where torch runs, and what keeps it repeatable there."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor

from trajecta.arrays import Array, Floats
from trajecta.errors import UserError

Device = Literal["auto", "cpu", "cuda"]
CPU = torch.device("cpu")
SCORED_AT_ONCE = 256

# torch's generator and exporter belong to the process, and a Dask worker runs jobs in threads.
_TORCH_IN_USE = threading.RLock()


def choose_device(device: Device) -> torch.device:
    if device == "cpu":
        return CPU
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if device == "cuda":
        raise UserError("`device: cuda` needs a GPU, and torch finds none. Use `device: auto`.")
    return CPU


@contextmanager
def repeatable(seed: int = 0, threads: int = 1, device: torch.device = CPU) -> Iterator[None]:
    """Fix torch's seed and its thread count, which orders its sums; put both back afterwards."""
    with _TORCH_IN_USE, torch.random.fork_rng([] if device == CPU else [device]):
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def tensors(arrays: Mapping[str, Array], device: torch.device) -> dict[str, Tensor]:
    return {name: torch.tensor(array, device=device) for name, array in arrays.items()}


def score(network: Callable[..., Tensor], inputs: Mapping[str, Array]) -> Floats:
    """A finished network's output. It runs on the CPU, as the graph that it must match does."""
    with repeatable(), torch.no_grad():
        return network(**tensors(inputs, CPU)).numpy()
