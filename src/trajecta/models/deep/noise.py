"""How much each measure varies when nothing has changed: the noise added to training images."""

import numpy as np
import torch
from torch import Tensor

from trajecta.arrays import Floats, Ints
from trajecta.cohort.histories import Histories, carry_forward
from trajecta.features.images import ImageEncoder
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


class ImageNoise:
    """Fresh noise for each point's image, as if it had been added to the visits before drawing."""

    def __init__(
        self, encoder: ImageEncoder, histories: Histories, points: Ints, sd: Floats
    ) -> None:
        self._measures = len(sd)
        measured = ~np.isnan(carry_forward(histories.values, histories.offsets)[points])
        self._sd = torch.from_numpy(measured * sd * encoder.gain[: len(sd)]).float()
        # Columns that draw on the same visit share its noise, in a way that the length decides.
        last = points - histories.offsets[histories.person[points]]
        lengths, self._length = np.unique(last, return_inverse=True)
        steps, share = encoder.column_sources(lengths)
        sources = np.hstack([1 - share, share])[..., None] * (
            steps[..., None] == range(lengths[-1] + 1)
        )
        weights = np.add(*np.split(sources, 2, axis=1))
        variances, directions = np.linalg.eigh(weights @ weights.swapaxes(1, 2))
        self._mixing = torch.from_numpy(directions * np.sqrt(variances.clip(0))[:, None]).float().mT

    def added_to(self, images: Tensor, which: Ints) -> Tensor:
        """Changes `images`, which are those of the points at `which`."""
        rows = images[:, : self._measures]
        rows += (
            torch.randn(rows.shape) @ self._mixing[self._length[which]] * self._sd[which, :, None]
        )
        return images.clamp_(0, 1)
