"""What turns histories into a graph's inputs, and how a bundle stores it."""

from dataclasses import fields
from importlib import import_module
from io import BytesIO
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from trajecta.arrays import Array, Ints
from trajecta.cohort.histories import Histories
from trajecta.errors import unknown_name

# A bundle names its encoder by key, so it can never make the loader import anything else.
ENCODERS = {
    "last_visit": "trajecta.features.last_visit:LastVisitEncoder",
    "trajectory": "trajecta.features.trajectory:TrajectoryEncoder",
    "snapshot": "trajecta.features.snapshot:SnapshotEncoder",
    "image": "trajecta.features.images:ImageEncoder",
    "sequence": "trajecta.features.sequences:SequenceEncoder",
}


class Stored(Protocol):
    """A dataclass whose fields are numeric arrays, scalars or tuples of strings."""

    __dataclass_fields__: ClassVar[dict[str, Any]]


class Encoder(Stored, Protocol):
    """Fitted on training people. Needs NumPy alone, because it runs in the service."""

    kind: ClassVar[str]

    @property
    def measures(self) -> tuple[str, ...]:
        """The measures that it reads, by name."""

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        """Graph inputs by name, for the points.

        A point's result depends on its own history alone: not on later rows, nor on other people.
        """


State = TypeVar("State", bound=Stored)


def encoder_class(kind: str) -> type[Encoder]:
    if kind not in ENCODERS:
        raise unknown_name("encoder", kind, ENCODERS)
    module, name = ENCODERS[kind].split(":")
    found: type[Encoder] = getattr(import_module(module), name)
    return found


def to_npz(state: Stored) -> bytes:
    arrays: dict[str, Any] = {}
    for field in fields(state):
        value = getattr(state, field.name)
        arrays[field.name] = np.array(value, dtype=str) if isinstance(value, tuple) else value
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def from_npz(cls: type[State], content: bytes) -> State:
    def restored(array: Array) -> Any:
        if array.ndim == 0:
            return array.item()
        return tuple(array.tolist()) if array.dtype.kind == "U" else array

    with np.load(BytesIO(content), allow_pickle=False) as arrays:
        return cls(**{name: restored(arrays[name]) for name in arrays.files})
