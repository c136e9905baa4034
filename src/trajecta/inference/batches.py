"""Working through many points in bounded memory."""

from collections.abc import Iterator

import numpy as np

from trajecta.arrays import Ints
from trajecta.cohort.histories import Histories

BATCH = 1024
BATCH_VISITS = 16_384  # a sequence model pads every history to the batch's longest


def batches(histories: Histories, points: Ints) -> Iterator[tuple[Histories, Ints]]:
    """The points in runs short enough to encode in bounded memory, with just their people."""
    if len(histories.age) <= BATCH and len(points) * len(histories.age) <= BATCH_VISITS:
        yield histories, points
        return
    longest = int(np.diff(histories.offsets).max())
    each = len(points) // (1 + np.count_nonzero(np.diff(histories.person[points])))
    size = int(np.clip(BATCH_VISITS // longest * each, 1, BATCH))
    for start in range(0, len(points), size):
        yield histories.around(points[start : start + size])
