"""ResNet-18 and -34 (He et al., 2016) at any width, for trajectory images."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from trajecta.models.contract import TrainingSet
from trajecta.models.deep.rows import ColumnConvolution, MeanOfColumns, RowsAsChannels

BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3)}
Depth = Literal[18, 34]
Stem = Literal["rows", "square"]
# From the channels in and out, the kernel's size and the stride.
Convolution = Callable[[int, int, int, int], nn.Module]


class Block(nn.Module):
    def __init__(self, inputs: int, stride: int, before: Convolution, after: Convolution) -> None:
        """The stride multiplies the channels. `before` and `after` convolve either side of it."""
        super().__init__()
        outputs = inputs * stride
        self.body = nn.Sequential(
            before(inputs, outputs, 3, stride),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            after(outputs, outputs, 3, 1),
            nn.BatchNorm2d(outputs),
        )
        nn.init.zeros_(self.body[-1].get_parameter("weight"))  # a block starts as its shortcut
        self.shortcut = nn.Sequential(
            *([before(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if stride > 1 else ())
        )

    def forward(self, image: Tensor) -> Tensor:
        return torch.relu(self.body(image) + self.shortcut(image))


class Picture(nn.Module):
    """One grey channel, stretched to a square if given a side."""

    def __init__(self, side: int | None) -> None:
        super().__init__()
        self.stretch = nn.Upsample((side, side), mode="bilinear") if side else nn.Identity()

    def forward(self, image: Tensor) -> Tensor:
        picture: Tensor = self.stretch(image.unsqueeze(1))
        return picture


def resnet(
    images: Tensor,
    labelled: TrainingSet,
    *,
    depth: Depth,
    width: int,
    stem: Stem,
    side: int | None,
    dropout: float,
    emphasise: bool,
) -> nn.Sequential:
    """An untrained network from images like these, (points, rows, columns), to logits."""
    _, rows, columns = images.shape

    def over(columns: int) -> Convolution:
        return partial(ColumnConvolution, columns=columns) if stem == "rows" else _square

    layers: list[nn.Module]
    pooling: list[nn.Module]
    if stem == "rows":
        layers = [RowsAsChannels(images, labelled if emphasise else None, dropout)]
        layers += [over(columns)(2 * rows, width, 1, 1), nn.BatchNorm2d(width), nn.ReLU()]
        pooling = [MeanOfColumns()]
    else:
        layers = [Picture(side), _square(1, width, 7, 2), nn.BatchNorm2d(width), nn.ReLU()]
        layers.append(nn.MaxPool2d(3, stride=2, padding=1))
        pooling = [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    channels = width
    for stage, blocks in enumerate(BLOCKS[depth]):
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            left = -(-columns // stride)
            layers.append(Block(channels, stride, over(columns), over(left)))
            channels, columns = channels * stride, left
    head = nn.Linear(channels, labelled.classes)
    head.bias.data = torch.tensor(labelled.prevalence).clamp(min=1e-3).log().float()
    return nn.Sequential(*layers, *pooling, nn.Dropout(dropout), head)


def _square(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
