"""The semi-supervised imaging-genetic autoencoder (Seo and Wang)."""

from dataclasses import dataclass

import numpy as np
import torch
from onnx import ModelProto
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from trajecta.arrays import Array, Floats, Ints
from trajecta.features.sequences import SequenceEncoder
from trajecta.features.visit_table import SAMPLED_POINTS
from trajecta.models.contract import OUTPUT, TrainingSet
from trajecta.models.deep.calibration import Calibrated
from trajecta.models.deep.enrichment import Embedding, Enrichment, Reconstruction, Risk
from trajecta.models.deep.export import export
from trajecta.models.deep.joint_loss import People, dynamic_loss, prediction_loss, static_loss
from trajecta.models.deep.loop import Schedule, Validation, descend, stop_early, validation_splits
from trajecta.models.deep.runtime import SCORED_AT_ONCE, choose_device, repeatable, score
from trajecta.models.deep.snps import SnpAutoencoder


class Settings(Schedule):
    decoders: bool = True  # without them it is the paper's baseline LSTM
    snps: bool = True
    peepholes: bool = False
    units: PositiveInt = 32
    snp_hidden: PositiveInt = 16
    snp_code: PositiveInt = 8
    screen_snps: bool = True  # SNPs enter in proportion to their evidence
    slopes: bool = True  # records also hold each measure's slope so far
    forecast: bool = True  # the decoder also learns the visits after a point
    prediction_weight: PositiveFloat = 100
    static_weight: NonNegativeFloat = 10
    dynamic_weight: NonNegativeFloat = 100
    rate: PositiveFloat = 5e-3
    weight_decay: NonNegativeFloat = 0.1
    dropout: float = Field(0.3, ge=0, lt=1)
    epochs: PositiveInt = 20
    batch_size: PositiveInt = 32  # people


PUBLISHED = Settings(
    peepholes=True,
    units=64,
    snp_hidden=128,
    snp_code=64,
    screen_snps=False,
    slopes=False,
    forecast=False,
    dynamic_weight=1,
    rate=3e-4,
    weight_decay=0,
    dropout=0,
    epochs=100,
    batch_size=1,
    steps_per_epoch=None,
    members=1,
    calibrate=False,
)


@dataclass(frozen=True)
class TrainedAutoencoder:
    encoder: SequenceEncoder
    settings: Settings
    members: list[Enrichment]
    calibration: Calibrated | None
    holds_rows = False

    def probabilities(self, inputs: dict[str, Array]) -> Floats:
        return score(Risk(self.members, self.calibration), inputs)

    def to_onnx(self) -> ModelProto:
        network = Risk(self.members, self.calibration)
        return export(network, self._example(), [OUTPUT], ["records"])

    def extra_graphs(self) -> dict[str, ModelProto]:
        embedding, example = Embedding(self.members), self._example()
        graphs = {"embedding.onnx": export(embedding, example, ["embedding"], ["records"])}
        if self.settings.decoders:
            inputs = {"embedding": score(embedding, example), "years": np.zeros((2, 3), "f4")}
            network = Reconstruction(self.members, self.encoder)
            graphs["reconstruction.onnx"] = export(network, inputs, ["values"], ["years", "values"])
        return graphs

    def _example(self) -> dict[str, Array]:
        records = np.zeros((2, 3, self.encoder.record_size), dtype=np.float32)
        example: dict[str, Array] = {"records": records, "lengths": np.array([3, 2])}
        if self.encoder.snps:
            example["genotypes"] = np.zeros((2, len(self.encoder.snps)), dtype=np.int8)
        return example


def fit(training: TrainingSet, settings: Settings, seed: int) -> TrainedAutoencoder:
    if not settings.decoders:
        training = training.labelled()
    splits = validation_splits(training, settings, seed)
    encoder = SequenceEncoder.fit(
        training.histories, training.points, snps=settings.snps, slopes=settings.slopes
    )
    device, random = choose_device(settings.device), np.random.default_rng(seed)
    with repeatable(seed, settings.threads, device):
        results = [
            _train(
                People(learning, encoder, device), People(held, encoder, device), settings, random
            )
            for learning, held in splits
        ]
    calibration = Calibrated([each for _, each in results]) if settings.calibrate else None
    return TrainedAutoencoder(encoder, settings, [member for member, _ in results], calibration)


def _train(
    learning: People, held: People, settings: Settings, random: np.random.Generator
) -> tuple[Enrichment, Validation]:
    network = Enrichment(
        learning.encoder,
        _snp_autoencoder(learning, settings, random) if learning.encoder.snps else None,
        torch.tensor(learning.training.prevalence),
        units=settings.units,
        snp_code=settings.snp_code,
        peepholes=settings.peepholes,
        decoder=settings.decoders,
        dropout=settings.dropout,
    ).to(learning.device)
    # A fixed divisor: the batch's own total would undo the weights where a batch is one person.
    weight_a_person = learning.training.weights.sum() / len(learning)

    def loss(people: Ints) -> Tensor:
        batch = learning.batch(people)
        codes = batch.codes(network)
        prediction = prediction_loss(network, batch, codes) / float(weight_a_person * len(people))
        return (
            settings.prediction_weight * prediction
            + settings.static_weight * static_loss(network, batch, codes)
            + settings.dynamic_weight * dynamic_loss(network, batch, codes, settings.forecast)
        )

    parts = np.array_split(np.arange(len(held)), -(-len(held) // SCORED_AT_ONCE))
    batches = [held.batch(part) for part in parts]

    def validate() -> Validation:
        logits = torch.cat([batch.logits(network, batch.codes(network)) for batch in batches])
        return Validation(held.training, logits.softmax(dim=1).cpu().numpy())

    epochs = descend(
        network,
        loss,
        len(learning),
        settings,
        rate=settings.rate,
        weight_decay=settings.weight_decay,
        one_cycle=False,
        random=random,
    )
    _, validation = stop_early(network, epochs, validate, settings.patience)
    return network.cpu(), validation


def _snp_autoencoder(
    learning: People, settings: Settings, random: np.random.Generator
) -> SnpAutoencoder:
    training = learning.training
    assert training.histories.genotypes is not None
    sample = random.permutation(len(learning))[:SAMPLED_POINTS]
    counts = torch.tensor(training.histories.genotypes.counts[learning.people[sample]])
    outcomes = None
    if settings.screen_snps:
        # Classes rise with severity, so a person's mean label is their outcome.
        totals = np.add.reduceat(
            [training.weights * training.labels, training.weights], learning.starts, axis=1
        )
        sums, weights = torch.tensor(totals[:, sample], dtype=torch.float32)
        outcomes = sums / weights
    return SnpAutoencoder(
        counts, outcomes, settings.snp_hidden, settings.snp_code, settings.decoders
    )
