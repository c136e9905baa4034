"""LSTM layers that give the state after every step of (points, steps, features)."""

import torch
from torch import Tensor, nn


class FusedLstm(nn.Module):
    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, units, batch_first=True)

    def forward(self, records: Tensor) -> Tensor:
        states: Tensor = self.lstm(records)[0]
        return states


class PeepholeLstm(nn.Module):
    """Seo and Wang's Eqs. 3 to 7: each gate also reads the cell, through a full matrix."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        # Outputs are ordered as in nn.LSTM: input gate, forget gate, candidate, output gate.
        self.from_record = nn.Linear(inputs, 4 * units)
        self.from_state = nn.Linear(units, 4 * units, bias=False)
        self.from_old_cell = nn.Linear(units, 2 * units, bias=False)
        self.from_new_cell = nn.Linear(units, units, bias=False)

    def forward(self, records: Tensor) -> Tensor:
        weights = self.from_state.weight, self.from_old_cell.weight, self.from_new_cell.weight
        states: Tensor = _recur(self.from_record(records), *weights)
        return states


# A traced loop would silently freeze the number of visits.
@torch.jit.script_if_tracing  # type: ignore[untyped-decorator]
def _recur(driven: Tensor, from_state: Tensor, from_old: Tensor, from_new: Tensor) -> Tensor:
    cell = torch.zeros_like(driven[:, 0, : from_new.size(0)])
    state = torch.zeros_like(cell)
    states = []
    for step in range(driven.size(1)):
        enter, keep, candidate, leave = (driven[:, step] + state @ from_state.t()).chunk(4, 1)
        enter_peep, keep_peep = (cell @ from_old.t()).chunk(2, 1)
        kept = torch.sigmoid(keep + keep_peep) * cell
        cell = kept + torch.sigmoid(enter + enter_peep) * torch.tanh(candidate)
        state = torch.sigmoid(leave + cell @ from_new.t()) * torch.tanh(cell)
        states.append(state)
    return torch.stack(states, dim=1)
