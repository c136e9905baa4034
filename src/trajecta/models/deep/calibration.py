"""A network's last step: calibration on its validation people."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from trajecta.models.calibration import MIN_PROBABILITY, Calibration
from trajecta.models.deep.loop import Validation


class Calibrated(nn.Module):
    """`Calibration.apply` as a layer, so that it is exported with the network."""

    intercepts: Tensor

    def __init__(self, validations: Sequence[Validation]) -> None:
        super().__init__()
        calibration = Calibration.fit(
            np.concatenate([each.probabilities for each in validations]),
            np.concatenate([each.points.chances for each in validations]),
            np.concatenate([each.points.weights for each in validations]),
        )
        self.slope = calibration.slope
        self.register_buffer("intercepts", torch.tensor(calibration.intercepts))

    def forward(self, probabilities: Tensor) -> Tensor:
        logs = probabilities.clamp(min=MIN_PROBABILITY).log()
        return torch.softmax(self.slope * logs + self.intercepts, dim=1)
