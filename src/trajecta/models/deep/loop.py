"""Gradient descent, stopped early on a validation fold of the training people."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from math import inf
from multiprocessing import parent_process
from typing import Self

import numpy as np
import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn
from tqdm import tqdm

from trajecta.arrays import Floats, Ints
from trajecta.errors import UserError
from trajecta.models.contract import TrainingSet
from trajecta.models.deep.optimiser import MOMENTUM, AdamW, one_cycle
from trajecta.models.deep.runtime import Device
from trajecta.options import Options

VALIDATION_POINTS = 5_000  # a fold with more is sampled: it is scored after every epoch
MAX_POINTS_A_PERSON = 12  # on average; more points of one history teach nothing new
MIN_STEPS = 8  # an epoch; a small cohort gets smaller batches, or it would hardly be learned


class Schedule(Options):
    """The settings that every network shares."""

    epochs: PositiveInt = 20
    patience: PositiveInt = 4  # epochs without a better validation loss
    batch_size: PositiveInt = 32  # people for the autoencoder, images for the CNN
    steps_per_epoch: PositiveInt | None = 100  # at most; a large cohort is sampled afresh
    folds: PositiveInt = 5  # a validation fold is one in this many people
    members: PositiveInt = 5  # networks, each stopped on a different fold
    emphasise: bool = True  # inputs enter in proportion to their evidence
    calibrate: bool = True
    device: Device = "auto"
    threads: PositiveInt = 1

    @model_validator(mode="after")
    def _enough_folds(self) -> Self:
        if self.folds < max(self.members, 2):
            raise ValueError("`folds` must be at least 2, and at least `members`.")
        return self


@dataclass(frozen=True)
class Validation:
    """What a network says of labelled points that it did not train on."""

    points: TrainingSet
    probabilities: Floats  # (points, classes)

    @property
    def loss(self) -> float:
        losses = -(self.points.chances * np.log(self.probabilities + 1e-12)).sum(axis=1)
        return float(np.average(losses, weights=self.points.weights))

    @property
    def accuracy(self) -> float:
        called = self.probabilities.argmax(axis=1)
        right = self.points.chances[np.arange(len(called)), called]
        return float(np.average(right, weights=self.points.weights))


def weighted_log_loss(logits: Tensor, chances: Tensor, weights: Tensor) -> Tensor:
    """(points,) 0 for an unlabelled point."""
    losses = nn.functional.cross_entropy(logits, chances.to(logits.dtype), reduction="none")
    return losses * weights.to(losses.dtype)


def thinned(training: TrainingSet, seed: int) -> TrainingSet:
    """A sample of the points where histories are long. Each keeps all the visits before it."""
    people = len(np.unique(training.histories.person[training.points]))
    return training.at_most(MAX_POINTS_A_PERSON * people, seed)


def validation_splits(
    training: TrainingSet, schedule: Schedule, seed: int
) -> list[tuple[TrainingSet, TrainingSet]]:
    """For each member, the points to learn from and the labelled points of other people."""
    people = len(np.unique(training.histories.person[training.labelled().points]))
    if people < 2 * schedule.folds:
        raise UserError(
            f"A network with {schedule.folds} folds needs {2 * schedule.folds} training people "
            f"whose outcome is known, and there are {people}. Take it out of `models`."
        )
    folds, random = training.folds(schedule.folds, seed), np.random.default_rng(seed)
    splits = []
    for fold in range(schedule.members):
        held = np.flatnonzero((folds == fold) & (training.weights > 0))
        held = np.sort(random.permutation(held)[:VALIDATION_POINTS])
        splits.append((training.take(folds != fold), training.take(held)))
    return splits


def descend(
    network: nn.Module,
    loss: Callable[[Ints], Tensor],
    examples: int,
    schedule: Schedule,
    *,
    rate: float,
    weight_decay: float,
    cycles: bool,
    random: np.random.Generator,
) -> Iterator[int]:
    """Train on batches of example numbers, yielding each finished epoch's number in eval mode."""
    # Batches are of near-equal size, since batch normalisation cannot take a last one of one.
    steps = max(examples // schedule.batch_size, min(MIN_STEPS, examples // 4), 1)
    if schedule.steps_per_epoch and steps > schedule.steps_per_epoch:
        steps = schedule.steps_per_epoch
        drawn = steps * schedule.batch_size
    else:
        drawn = examples
    optimiser = AdamW(network, weight_decay)
    rates = one_cycle(rate, schedule.epochs * steps) if cycles else repeat((rate, MOMENTUM))
    # A worker's bar would overwrite the one that counts the workers' jobs.
    hidden = True if parent_process() else None
    for epoch in tqdm(range(schedule.epochs), desc="Epochs", disable=hidden, leave=False):
        network.train()
        for batch in np.array_split(random.choice(examples, drawn, replace=False), steps):
            optimiser.step(loss(batch), *next(rates))
        network.eval()
        yield epoch + 1


def stop_early(
    network: nn.Module, epochs: Iterator[int], validate: Callable[[], Validation], patience: int
) -> tuple[int, Validation]:
    """Run `epochs` while they help, then put back the best one's weights and say which it was."""
    lowest, best_epoch, best = inf, 0, None
    for epoch in epochs:
        with torch.no_grad():
            validation = validate()
        if (loss := validation.loss) < lowest:
            lowest, best_epoch, best = loss, epoch, validation
            weights = {name: value.clone() for name, value in network.state_dict().items()}
        elif epoch - best_epoch >= patience:
            break
    if best is None:
        raise UserError("Training diverged in its first epoch. Lower the model's learning rate.")
    network.load_state_dict(weights)
    return best_epoch, best
