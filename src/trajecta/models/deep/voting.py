"""Networks that vote."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor, nn

from trajecta.models.deep.calibration import Calibrated
from trajecta.models.deep.loop import Validation

Voting = Literal["soft", "hard"]
SPARE_VOTES = 0.05  # each class's share before counting, which keeps a unanimous vote's log finite


def vote(probabilities: Sequence[Tensor], voting: Voting) -> Tensor:
    """(points, classes) the voters' mean probability, or each class's share of their choices."""
    stacked = torch.stack(list(probabilities))
    if voting == "hard":
        stacked = (stacked.argmax(dim=2, keepdim=True) == torch.arange(stacked.shape[2])).float()
    return stacked.mean(dim=0)


class VotingNetworks(nn.Module):
    """Calibrated, if given what the voters of each validation fold said of it."""

    def __init__(
        self, voters: Sequence[nn.Module], voting: Voting, folds: Sequence[Sequence[Validation]]
    ) -> None:
        super().__init__()
        self.voters, self.voting = nn.ModuleList(voters), voting
        self.calibrated = Calibrated([self._voted(fold) for fold in folds]) if folds else None
        self.eval()

    def forward(self, image: Tensor) -> Tensor:
        shares = vote([voter(image).softmax(dim=1) for voter in self.voters], self.voting)
        return self.calibrated(self._softened(shares)) if self.calibrated else shares

    def _voted(self, fold: Sequence[Validation]) -> Validation:
        shares = vote([torch.tensor(each.probabilities) for each in fold], self.voting)
        return replace(fold[0], probabilities=self._softened(shares).numpy())

    def _softened(self, shares: Tensor) -> Tensor:
        return shares + SPARE_VOTES if self.voting == "hard" else shares
