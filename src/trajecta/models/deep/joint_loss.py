"""The autoencoder's three losses, over batches of people."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trajecta.arrays import Floats, Ints
from trajecta.features.sequences import SequenceEncoder, padded
from trajecta.features.visit_table import allele_counts
from trajecta.models.contract import TrainingSet
from trajecta.models.deep.enrichment import Enrichment
from trajecta.models.deep.loop import weighted_log_loss
from trajecta.models.deep.runtime import tensors
from trajecta.models.deep.snps import is_known

MAX_TARGETS = 24  # visits rebuilt at a step; a longer history gives every so-manyth


@dataclass(frozen=True)
class Batch:
    """Some people's whole sequences, and their points, person by person."""

    records: Tensor  # (people, steps, features)
    lengths: Tensor  # (people,)
    owner: Tensor  # (points,) which of the people
    step: Tensor  # (points,)
    chances: Tensor
    weights: Tensor
    first_point: Tensor  # (people,)
    point_count: Tensor  # (people,)
    genotypes: Tensor | None = None

    def codes(self, network: Enrichment) -> Tensor:
        return network.codes(self.records, self.genotypes, self.owner, self.step)

    def logits(self, network: Enrichment, codes: Tensor) -> Tensor:
        return network.logits(codes, self.records[self.owner, self.step])


class People:
    """A training set's points, grouped by person, with the `records` of all its visits."""

    def __init__(
        self, training: TrainingSet, encoder: SequenceEncoder, records: Floats, device: torch.device
    ) -> None:
        self.training = training.take(np.argsort(training.points, kind="stable"))
        self.encoder, self.records, self.device = encoder, records, device
        owners = training.histories.person[self.training.points]
        self.people, self.starts, self.counts = np.unique(
            owners, return_index=True, return_counts=True
        )

    def __len__(self) -> int:
        return len(self.people)

    def batch(self, which: Ints) -> Batch:
        histories, people, counts = self.training.histories, self.people[which], self.counts[which]
        owner, first = np.repeat(np.arange(len(which)), counts), np.cumsum(counts) - counts
        points = self.training.take(np.arange(len(owner)) + (self.starts[which] - first)[owner])
        starts = histories.offsets[people]
        lengths = histories.offsets[people + 1] - starts
        arrays = {
            "records": padded(self.records, starts, lengths),
            "lengths": lengths,
            "owner": owner,
            "step": points.points - starts[owner],
            "chances": points.chances,
            "weights": points.weights,
            "first_point": first,
            "point_count": counts,
        }
        if self.encoder.snps:
            arrays["genotypes"] = allele_counts(histories, starts, self.encoder.snps)
        return Batch(**tensors(arrays, self.device))


def masked_error(estimates: Tensor, targets: Tensor, observed: Tensor) -> Tensor:
    """Each person's mean squared error over what was observed, averaged over people."""
    squares = ((estimates - targets) * observed).square().flatten(1)
    return (squares.sum(dim=1) / observed.flatten(1).sum(dim=1).clamp(min=1)).mean()


def prediction_loss(network: Enrichment, batch: Batch, codes: Tensor) -> Tensor:
    """The sum over points. Unlabelled ones add nothing."""
    return weighted_log_loss(batch.logits(network, codes), batch.chances, batch.weights).sum()


def static_loss(network: Enrichment, batch: Batch, codes: Tensor) -> Tensor:
    snps, counts = network.snps, batch.genotypes
    if snps is None or snps.decoder is None or counts is None:
        return codes.new_zeros(())
    estimates = snps.decoder(codes[batch.first_point, network.units :])
    # Halving brings a centred count within the reach of tanh.
    return masked_error(estimates, snps.centred(counts) / 2, is_known(counts))


def dynamic_loss(network: Enrichment, batch: Batch, codes: Tensor, forecast: bool) -> Tensor:
    """The error in each person's records, rebuilt from one of their points, drawn at random.

    With `forecast` the visits after that point are targets too, though never inputs.
    """
    if network.decoder is None:
        return codes.new_zeros(())
    draws = torch.rand(len(batch.lengths), device=codes.device)
    point = batch.first_point + (draws * batch.point_count).long()
    step = batch.step[point, None]
    times, steps = batch.records[:, :, -network.context_size], batch.records.shape[1]
    stride = -(-steps // MAX_TARGETS)
    targets = torch.arange(int(torch.randint(stride, ())), steps, stride, device=codes.device)
    estimates = network.reconstruct(codes[point], times[:, targets] - times.gather(1, step))
    count, records = estimates.shape[2], batch.records[:, targets]
    values, missing = records[..., :count], records[..., count : 2 * count]
    wanted = targets < (batch.lengths[:, None] if forecast else step + 1)
    return masked_error(estimates, values, (1 - missing) * wanted[:, :, None].float())
