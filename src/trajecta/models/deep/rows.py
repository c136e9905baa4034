"""Layers that read an image's rows as channels, and convolve along its few columns.

Their tensors are (1, channels, columns, points). With the points innermost, a convolution is one
matrix product and every other step runs along memory, which is several times as fast.
"""

import torch
from torch import Tensor, nn

from trajecta.models.contract import TrainingSet
from trajecta.models.deep.evidence import emphasis

LIMIT = 5.0  # standard deviations


class RowsAsChannels(nn.Module):
    """Each row's level, and its change from its own mean, standardised as two channels.

    A square kernel and global pooling treat every row alike, as suits a photograph, but here the
    row says which measure this is. And a change over time is faint beside the gaps between people.
    """

    mean: Tensor
    gain: Tensor
    emphasis: Tensor

    def __init__(self, images: Tensor, labelled: TrainingSet | None, dropout: float) -> None:
        """Given the images' outcomes, each channel is weighted by its evidence."""
        super().__init__()
        self.dropout, channels = dropout, self._split(images)
        self.register_buffer("mean", channels.mean(dim=(2, 3), keepdim=True))
        sd = (channels - self.mean).square_().mean(dim=(2, 3), keepdim=True).sqrt()
        # Under the threshold lies nothing but the rounding error of a row that never changes.
        self.register_buffer("gain", torch.where(sd > 1e-4, 1 / sd, 0))
        self.register_buffer("emphasis", torch.ones_like(sd))
        if labelled:
            latest = self._standardised(channels[:, :, :1])[0, :, 0].T
            self.emphasis = emphasis(latest, labelled).view_as(sd)

    @staticmethod
    def _split(image: Tensor) -> Tensor:
        # The latest visit goes first, since that is the column which strided shortcuts keep.
        rows = image.permute(1, 2, 0).contiguous().flip(1)
        return torch.cat([rows, rows - rows.mean(dim=1, keepdim=True)]).unsqueeze(0)

    def _standardised(self, channels: Tensor) -> Tensor:
        return ((channels - self.mean) * self.gain).clamp(-LIMIT, LIMIT)

    def forward(self, image: Tensor) -> Tensor:
        """From (points, rows, columns). Dropout hides a point's whole channel."""
        weights = self.emphasis
        if self.training:
            draws = torch.rand(*weights.shape[:3], len(image), device=image.device)
            weights = draws.ge_(self.dropout) * (weights / (1 - self.dropout))
        return self._standardised(self._split(image)) * weights


class ColumnConvolution(nn.Module):
    """As a padded `nn.Conv1d` over `columns`, less the weights that would meet only padding."""

    sources: Tensor
    inside: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, columns: int) -> None:
        super().__init__()
        sources = (torch.arange(kernel) - kernel // 2)[:, None] + torch.arange(0, columns, stride)
        inside = (sources >= 0) & (sources < columns)
        sources, inside = sources[inside.any(dim=1)], inside[inside.any(dim=1)]
        self.is_padded, self.columns = not inside.all(), sources.shape[1]
        self.is_direct = sources.tolist() == [list(range(columns))]
        self.register_buffer("sources", sources.clamp(0, columns - 1).flatten(), persistent=False)
        self.register_buffer("inside", inside.float().reshape(-1, 1), persistent=False)
        bound = (inputs * kernel) ** -0.5
        self.weight = nn.Parameter(
            torch.empty(outputs, inputs * len(sources)).uniform_(-bound, bound)
        )
        self.outputs, self.inputs = self.weight.shape

    def forward(self, image: Tensor) -> Tensor:
        if not self.is_direct:
            image = image.index_select(2, self.sources)
        if self.is_padded:
            image = image * self.inside
        product = self.weight @ image.reshape(self.inputs, -1)
        return product.reshape(1, self.outputs, self.columns, -1)


class MeanOfColumns(nn.Module):
    """To (points, channels)."""

    def forward(self, image: Tensor) -> Tensor:
        return image.mean(dim=(0, 2)).T
