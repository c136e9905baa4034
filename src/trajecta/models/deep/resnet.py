"""ResNet-18 and -34 (He et al., 2016) at any width, for trajectory images."""

from typing import Literal

import torch
from torch import Tensor, nn

from trajecta.models.contract import TrainingSet
from trajecta.models.deep.evidence import emphasis

BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3)}
Depth = Literal[18, 34]
Stem = Literal["rows", "square"]
LIMIT = 5.0  # standard deviations


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, height: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_convolution(inputs, outputs, (height, 3), stride),
            nn.ReLU(),
            *_convolution(outputs, outputs, (height, 3), 1),
        )
        nn.init.zeros_(self.body[-1].get_parameter("weight"))  # a block starts as its shortcut
        self.shortcut = nn.Sequential(
            *(_convolution(inputs, outputs, (1, 1), stride) if stride > 1 else ())
        )

    def forward(self, image: Tensor) -> Tensor:
        return torch.relu(self.body(image) + self.shortcut(image))


class RowsAsChannels(nn.Module):
    """Each row's level, and its change from its own mean, standardised as two channels.

    A square kernel and global pooling treat every row alike, as suits a photograph, but here the
    row says which measure this is. And a change over time is faint beside the gaps between people.
    """

    mean: Tensor
    gain: Tensor
    emphasis: Tensor

    def __init__(self, images: Tensor, labelled: TrainingSet | None) -> None:
        """Given the images' outcomes, each channel is weighted by its evidence."""
        super().__init__()
        channels = self._split(images)
        sd = channels.std(dim=(0, 2, 3), keepdim=True)
        self.register_buffer("mean", channels.mean(dim=(0, 2, 3), keepdim=True))
        # Under the threshold lies nothing but the rounding error of a row that never changes.
        self.register_buffer("gain", torch.where(sd > 1e-4, 1 / sd, 0))
        self.register_buffer("emphasis", torch.ones_like(sd))
        if labelled:
            self.emphasis = emphasis(self(images)[:, :, 0, 0], labelled).view_as(sd)

    @staticmethod
    def _split(image: Tensor) -> Tensor:
        # The latest visit goes first, since that is the column which strided shortcuts keep.
        image = image.flip(2)
        return torch.cat([image, image - image.mean(dim=2, keepdim=True)], dim=1).unsqueeze(2)

    def forward(self, image: Tensor) -> Tensor:
        return ((self._split(image) - self.mean) * self.gain).clamp(-LIMIT, LIMIT) * self.emphasis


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
    layers: list[nn.Module]
    if stem == "rows":
        height = 1
        layers = [RowsAsChannels(images, labelled if emphasise else None), nn.Dropout2d(dropout)]
        layers += [*_convolution(2 * images.shape[1], width, (1, 1), 1), nn.ReLU()]
    else:
        height = 3
        layers = [Picture(side), *_convolution(1, width, (7, 7), 2), nn.ReLU()]
        layers.append(nn.MaxPool2d(3, stride=2, padding=1))
    channels = width
    for stage, blocks in enumerate(BLOCKS[depth]):
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            layers.append(Block(channels, channels * stride, height, stride))
            channels *= stride
    head = nn.Linear(channels, labelled.classes)
    head.bias.data = torch.tensor(labelled.prevalence).clamp(min=1e-3).log().float()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(dropout), head)


def _convolution(
    inputs: int, outputs: int, kernel: tuple[int, int], stride: int
) -> list[nn.Module]:
    padding = (kernel[0] // 2, kernel[1] // 2)
    return [
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
    ]
