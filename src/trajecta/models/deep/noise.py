"""How much each measure varies when nothing has changed: the noise added to training images."""

import numpy as np

from trajecta.arrays import Floats
from trajecta.cohort.histories import Histories
from trajecta.features.mixed_model import MixedModel
from trajecta.features.scaling import moments

MONTH = 31 / 365.25
MIN_REPEATS = 10


def measurement_noise(histories: Histories) -> Floats:
    """(measures,) the SD of repeats within a month; without them, the mixed model's residual SD."""
    repeats = np.flatnonzero((np.diff(histories.age) <= MONTH) & (np.diff(histories.person) == 0))
    differences = histories.values[repeats + 1] - histories.values[repeats]
    noise = np.sqrt(moments(differences**2)[0] / 2).astype(np.float32)
    model = MixedModel(histories.age, histories.offsets, "numba")
    for column in np.flatnonzero((~np.isnan(differences)).sum(axis=0) < MIN_REPEATS):
        values = histories.values[:, column]
        # Where nobody is measured twice, noise cannot be told from the gaps between people.
        repeated = np.bincount(histories.person, ~np.isnan(values)).max() > 1
        noise[column] = model.fit(values, degree=1).residual_sd if repeated else 0
    return noise
