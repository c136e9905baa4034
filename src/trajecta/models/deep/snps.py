"""The dense autoencoder for SNPs."""

import torch
from torch import Tensor, nn

from trajecta.cohort.genotypes import MISSING
from trajecta.models.contract import TrainingSet
from trajecta.models.deep.evidence import sparse_emphasis


class SnpAutoencoder(nn.Module):
    """Reads allele counts, (people, snps). A missing count enters as the mean of `counts`."""

    mean: Tensor
    gain: Tensor

    def __init__(self, counts: Tensor, hidden: int, code: int, decoder: bool) -> None:
        super().__init__()
        known, snps = counts != MISSING, counts.shape[1]
        self.register_buffer("mean", (counts * known).sum(0) / known.sum(0).clamp(min=1))
        self.register_buffer("gain", torch.ones(snps))
        self.encoder = _tanh_layers(snps, hidden, code)
        self.decoder = _tanh_layers(code, hidden, snps) if decoder else None

    def emphasise(self, counts: Tensor, labelled: TrainingSet) -> None:
        self.gain = sparse_emphasis(self.centred(counts), labelled)
        # The usual 1 / sqrt(snps) would bury the few inputs that are left.
        first = self.encoder.get_parameter("0.weight")
        nn.init.normal_(first, std=0.5 / max(float(self.gain.norm()), 1))

    def centred(self, counts: Tensor) -> Tensor:
        return (counts.float() - self.mean) * is_known(counts)

    def forward(self, counts: Tensor) -> Tensor:
        code: Tensor = self.encoder(self.centred(counts) * self.gain)
        return code


def is_known(counts: Tensor) -> Tensor:
    """1 or 0, as floats: torch is several times slower with booleans."""
    return (counts.float() - MISSING).clamp(max=1)


def _tanh_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs), nn.Tanh()
    )
