"""Residual networks on trajectory images (Mofrad, Bartsch and Lundervold, 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import fmean
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import torch
from onnx import ModelProto
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from torch import Tensor, nn

from trajecta.arrays import Array, Floats, Ints
from trajecta.features.images import ImageEncoder
from trajecta.features.visit_table import sample_around
from trajecta.models.contract import OUTPUT, TrainingSet
from trajecta.models.deep.evidence import EVIDENCE_POINTS
from trajecta.models.deep.export import export
from trajecta.models.deep.loop import (
    Schedule,
    Validation,
    descend,
    stop_early,
    thinned,
    validation_splits,
    weighted_log_loss,
)
from trajecta.models.deep.noise import ImageNoise, measurement_noise
from trajecta.models.deep.resnet import Depth, Stem, resnet
from trajecta.models.deep.runtime import SCORED_AT_ONCE, choose_device, repeatable, score
from trajecta.models.deep.voting import Voting, VotingNetworks

MAX_PIXELS = 30_000_000  # of the training images, which are drawn just once
DRAWN_AT_ONCE = 2048


class Settings(Schedule):
    width: PositiveInt = 8  # channels of the first stage; 64 is the full network
    stem: Stem = "rows"
    columns: int = Field(4, ge=2)
    side: PositiveInt | None = None  # the square stem first stretches images to this size
    noise: NonNegativeFloat = 1.0  # times each measure's own
    shuffle_rows: NonNegativeInt | None = None  # a seed for the order of the measures
    # The grid is every combination of these four.
    depths: tuple[Depth, ...] = Field((18,), min_length=1)
    dropouts: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = Field((0.3,), min_length=1)
    weight_decays: tuple[NonNegativeFloat, ...] = Field((0.1,), min_length=1)
    rates: tuple[PositiveFloat, ...] = Field((2e-2,), min_length=1)
    top: PositiveInt = 1  # how many of the grid's best settings vote
    rank_by: Literal["loss", "accuracy"] = "loss"
    voting: Voting = "soft"
    refit: bool = False  # train the best again on everyone, for their mean best number of epochs
    epochs: PositiveInt = 6
    batch_size: PositiveInt = 128

    @model_validator(mode="after")
    def _side_needs_a_picture(self) -> Self:
        if self.side and self.stem != "square":
            raise ValueError("`side` applies only to `stem: square`.")
        return self


PUBLISHED = Settings(
    width=64,
    stem="square",
    columns=11,
    depths=(18, 34),
    dropouts=(0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
    weight_decays=(1e-1, 1e-2, 1e-3, 1e-4),
    rates=(3e-2, 3e-3, 3e-4, 1.5e-4, 1e-4),
    top=19,
    rank_by="accuracy",
    refit=True,
    emphasise=False,
    epochs=25,
    patience=25,
    batch_size=8,
    steps_per_epoch=None,
    folds=10,
    members=10,
    calibrate=False,
)


class Cell(NamedTuple):
    depth: Depth
    dropout: float
    weight_decay: float
    rate: float


@dataclass(frozen=True)
class GridResult:
    """One cell of the grid, tried on each validation fold."""

    cell: Cell
    epochs: int  # the mean of the folds' best
    validations: list[Validation]
    networks: list[nn.Module]  # one a fold; after a refit, just one


@dataclass(frozen=True)
class TrainedCnn:
    encoder: ImageEncoder
    settings: Settings
    best: list[GridResult]
    holds_rows = False

    def voting(self, voting: Voting) -> Self:
        """The same networks under this vote."""
        return replace(self, settings=self.settings.model_copy(update={"voting": voting}))

    @cached_property
    def network(self) -> VotingNetworks:
        voters = [network for result in self.best for network in result.networks]
        folds = list(zip(*(result.validations for result in self.best), strict=True))
        with repeatable():
            return VotingNetworks(
                voters, self.settings.voting, folds if self.settings.calibrate else []
            )

    def probabilities(self, inputs: dict[str, Array]) -> Floats:
        images = inputs["image"]
        parts = np.split(images, range(SCORED_AT_ONCE, len(images), SCORED_AT_ONCE))
        return np.concatenate([score(self.network, {"image": part}) for part in parts])

    def to_onnx(self) -> ModelProto:
        image = np.zeros((2, len(self.encoder.gain), self.encoder.columns), dtype=np.float32)
        return export(self.network, {"image": image}, [OUTPUT])


def fit(training: TrainingSet, settings: Settings, seed: int) -> TrainedCnn:
    training = training.labelled()
    pixels = settings.columns * (len(training.histories.measures) + 1)
    training = thinned(training, seed).at_most(MAX_PIXELS // pixels, seed)
    splits = validation_splits(training, settings, seed)
    trainer = _Trainer(training, settings, seed)

    def badness(result: GridResult) -> float:
        if settings.rank_by == "loss":
            return fmean(validation.loss for validation in result.validations)
        return -fmean(validation.accuracy for validation in result.validations)

    best: list[GridResult] = []
    grid = product(settings.depths, settings.dropouts, settings.weight_decays, settings.rates)
    with repeatable(seed, settings.threads, trainer.device):
        for cell in map(Cell._make, grid):
            # Losers are dropped as it goes: the published grid's networks would not fit in memory.
            best = sorted([*best, trainer.try_out(cell, splits)], key=badness)[: settings.top]
        if settings.refit:
            best = [replace(result, networks=[trainer.refit(result, training)]) for result in best]
    return TrainedCnn(trainer.encoder, settings, best)


class _Trainer:
    def __init__(self, training: TrainingSet, settings: Settings, seed: int) -> None:
        self.settings, self.device = settings, choose_device(settings.device)
        self.random = np.random.default_rng(seed)
        histories, points = training.histories, training.points
        measures = list(histories.measures)
        if settings.shuffle_rows is not None:
            np.random.default_rng(settings.shuffle_rows).shuffle(measures)
        self.encoder = ImageEncoder.fit(histories, points, tuple(measures), settings.columns)
        self.points, measured = points, histories.with_measures(self.encoder.measures)
        parts = np.split(points, range(DRAWN_AT_ONCE, len(points), DRAWN_AT_ONCE))
        self.images = torch.from_numpy(
            np.concatenate([self.encoder.draw(*measured.around(part)) for part in parts])
        )
        sd = settings.noise * measurement_noise(sample_around(measured, points)[0])
        self.noise = ImageNoise(self.encoder, measured, points, sd)

    def try_out(self, cell: Cell, splits: list[tuple[TrainingSet, TrainingSet]]) -> GridResult:
        results = [self._stopped_early(cell, *split) for split in splits]
        networks, epochs, validations = map(list, zip(*results, strict=True))
        return GridResult(
            cell, round(fmean(epochs)), validations, [] if self.settings.refit else networks
        )

    def refit(self, result: GridResult, training: TrainingSet) -> nn.Module:
        schedule = self.settings.model_copy(update={"epochs": result.epochs})
        network, epochs = self._start(result.cell, training, schedule)
        list(epochs)
        return network.cpu()

    def _stopped_early(
        self, cell: Cell, learning: TrainingSet, held: TrainingSet
    ) -> tuple[nn.Module, int, Validation]:
        network, epochs = self._start(cell, learning, self.settings)
        images = self._images(held).to(self.device)

        def validate() -> Validation:
            logits = torch.cat([network(part) for part in images.split(SCORED_AT_ONCE)])
            return Validation(held, logits.softmax(dim=1).cpu().numpy())

        epoch, validation = stop_early(network, epochs, validate, self.settings.patience)
        return network.cpu(), epoch, validation

    def _start(
        self, cell: Cell, learning: TrainingSet, schedule: Schedule
    ) -> tuple[nn.Module, Iterator[int]]:
        sample = learning.take(
            np.sort(self.random.permutation(len(learning.points))[:EVIDENCE_POINTS])
        )
        places = self.points.searchsorted(learning.points)
        network = resnet(
            self._images(sample),
            sample,
            depth=cell.depth,
            width=self.settings.width,
            stem=self.settings.stem,
            side=self.settings.side,
            dropout=cell.dropout,
            emphasise=self.settings.emphasise,
        ).to(self.device)
        chances = torch.tensor(learning.chances, device=self.device)
        weights = torch.tensor(learning.weights, device=self.device)

        def loss(batch: Ints) -> Tensor:
            images = self.noise.added_to(self.images[places[batch]], places[batch])
            logits = network(images.to(self.device))
            return weighted_log_loss(logits, chances[batch], weights[batch]).mean()

        epochs = descend(
            network,
            loss,
            len(chances),
            schedule,
            rate=cell.rate,
            weight_decay=cell.weight_decay,
            cycles=True,
            random=self.random,
        )
        return network, epochs

    def _images(self, training: TrainingSet) -> Tensor:
        return self.images[self.points.searchsorted(training.points)]
