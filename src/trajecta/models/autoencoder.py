"""The semi-supervised imaging-genetic autoencoder (Seo and Wang)."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import torch
from onnx import ModelProto, helper
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from trajecta.arrays import Array, Floats, Ints
from trajecta.features.sequences import SequenceEncoder
from trajecta.features.visit_table import allele_counts
from trajecta.models.contract import OUTPUT, TrainingSet
from trajecta.models.deep.calibration import Calibrated
from trajecta.models.deep.enrichment import Enrichment, Reconstruction, Risk
from trajecta.models.deep.evidence import EVIDENCE_POINTS
from trajecta.models.deep.export import export
from trajecta.models.deep.joint_loss import People, dynamic_loss, prediction_loss, static_loss
from trajecta.models.deep.loop import (
    Schedule,
    Validation,
    descend,
    stop_early,
    thinned,
    validation_splits,
)
from trajecta.models.deep.names import DECODER, EMBEDDING
from trajecta.models.deep.runtime import SCORED_AT_ONCE, choose_device, repeatable, score
from trajecta.models.deep.snps import SnpAutoencoder

MAX_VALUES = 20_000_000


class Settings(Schedule):
    decoders: bool = True  # without them it is the paper's baseline LSTM
    snps: bool = True
    peepholes: bool = False
    units: PositiveInt = 32
    snp_hidden: PositiveInt = 16
    snp_code: PositiveInt = 8
    slopes: bool = True  # records also hold each measure's slope so far
    estimate_missing: bool = True
    forecast: bool = True  # the decoder also learns the visits after a point
    prediction_weight: PositiveFloat = 100
    static_weight: NonNegativeFloat = 10
    dynamic_weight: NonNegativeFloat = 100
    rate: PositiveFloat = 1e-2
    weight_decay: NonNegativeFloat = 1
    dropout: float = Field(0.3, ge=0, lt=1)


PUBLISHED = Settings(
    peepholes=True,
    units=64,
    snp_hidden=128,
    snp_code=64,
    emphasise=False,
    slopes=False,
    estimate_missing=False,
    forecast=False,
    dynamic_weight=1,
    rate=3e-4,
    weight_decay=0,
    dropout=0,
    epochs=100,
    patience=3,
    batch_size=1,
    steps_per_epoch=None,
    members=1,
    calibrate=False,
)


@dataclass(frozen=True)
class TrainedAutoencoder:
    encoder: SequenceEncoder
    network: Risk
    decoder: Reconstruction | None
    reach: tuple[float, float]  # the years, from a point, at which the decoder was trained
    holds_rows = False

    def probabilities(self, inputs: dict[str, Array]) -> Floats:
        return score(lambda **batch: self.network(**batch)[0], inputs)

    def to_onnx(self) -> ModelProto:
        graph = export(
            self.network,
            self._example(),
            [OUTPUT, EMBEDDING],
            ["records"],
            ["records", "genotypes"],
        )
        for file in self.extra_graphs():
            helper.set_model_props(graph, {DECODER: json.dumps([file, self.reach])})
        return graph

    def extra_graphs(self) -> dict[str, ModelProto]:
        return self._decoder_graph

    @cached_property
    def _decoder_graph(self) -> dict[str, ModelProto]:
        if self.decoder is None:
            return {}
        embedding = score(lambda **batch: self.network(**batch)[1], self._example())
        inputs = {EMBEDDING: embedding, "years": np.zeros((2, 3), dtype=np.float32)}
        graph = export(self.decoder, inputs, ["values"], ["years", "values"])
        # Named by its content, so that a blend of two autoencoders keeps their decoders apart.
        return {f"decoder-{sha256(graph.SerializeToString()).hexdigest()[:12]}.onnx": graph}

    def _example(self) -> dict[str, Array]:
        records = np.zeros((2, 3, self.encoder.record_size), dtype=np.float32)
        example: dict[str, Array] = {"records": records, "lengths": np.array([3, 2])}
        example["owner"] = np.arange(2)
        if self.encoder.snps:
            example["genotypes"] = np.zeros((2, len(self.encoder.snps)), dtype=np.int8)
        return example


def fit(training: TrainingSet, settings: Settings, seed: int) -> TrainedAutoencoder:
    if not settings.decoders:
        training = training.labelled()
    training = thinned(_within_memory(training, seed), seed)
    splits = validation_splits(training, settings, seed)
    encoder = SequenceEncoder.fit(
        training.histories,
        training.points,
        snps=settings.snps,
        slopes=settings.slopes,
        estimate=settings.estimate_missing,
    )
    device, random = choose_device(settings.device), np.random.default_rng(seed)
    records = encoder.records(training.histories)
    with repeatable(seed, settings.threads, device):
        results = [
            _train(
                *(People(part, encoder, records, device) for part in split),
                settings=settings,
                random=random,
            )
            for split in splits
        ]
    members = [member for member, _ in results]
    calibration = Calibrated([each for _, each in results]) if settings.calibrate else None
    decoder = Reconstruction(members, encoder) if settings.decoders else None
    age, offsets = training.histories.age, training.histories.offsets
    span = float(np.quantile(age[offsets[1:] - 1] - age[offsets[:-1]], 0.95))
    reach = -span, span if settings.forecast else 0.0
    return TrainedAutoencoder(encoder, Risk(members, calibration), decoder, reach)


def _within_memory(training: TrainingSet, seed: int) -> TrainingSet:
    """Whole people, as many as have MAX_VALUES between them: their records are made just once."""
    histories = training.histories
    if histories.values.size <= MAX_VALUES:
        return training
    drawn = (
        np.random.default_rng(seed).random(len(histories.subjects))
        < MAX_VALUES / histories.values.size
    )
    sample = training.take(drawn[histories.person[training.points]])
    histories, points = histories.around(sample.points)
    return replace(sample, histories=histories, points=points)


def _train(
    learning: People, held: People, *, settings: Settings, random: np.random.Generator
) -> tuple[Enrichment, Validation]:
    network = _untrained(learning, settings, random).to(learning.device)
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
        cycles=False,
        random=random,
    )
    _, validation = stop_early(network, epochs, validate, settings.patience)
    return network.cpu(), validation


def _untrained(people: People, settings: Settings, random: np.random.Generator) -> Enrichment:
    learning, encoder = people.training, people.encoder
    sample = learning.labelled()
    sample = sample.take(np.sort(random.permutation(len(sample.points))[:EVIDENCE_POINTS]))
    histories, snps = sample.histories, None
    if encoder.snps:
        counts = torch.tensor(allele_counts(histories, sample.points, encoder.snps))
        snps = SnpAutoencoder(counts, settings.snp_hidden, settings.snp_code, settings.decoders)
        if settings.emphasise:
            snps.emphasise(counts, sample)
    network = Enrichment(
        encoder,
        snps,
        torch.tensor(learning.prevalence),
        units=settings.units,
        snp_code=settings.snp_code,
        peepholes=settings.peepholes,
        decoder=settings.decoders,
        dropout=settings.dropout,
    )
    if settings.emphasise:
        network.emphasise(torch.tensor(people.records[sample.points]), sample)
    return network
