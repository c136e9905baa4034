"""The dense autoencoder for SNPs."""

import torch
from torch import Tensor, nn

from trajecta.cohort.genotypes import MISSING

EFFECT_VARIANCE = 16.0  # of an associated SNP's z score, beyond the 1 that chance gives
FAINTEST = 0.02


class SnpAutoencoder(nn.Module):
    """Reads allele counts, (people, snps). A missing count enters as the mean."""

    mean: Tensor
    gain: Tensor

    def __init__(
        self, counts: Tensor, outcomes: Tensor | None, hidden: int, code: int, decoder: bool
    ) -> None:
        """Given each person's outcome, SNPs enter in proportion to their evidence."""
        super().__init__()
        known, snps = counts != MISSING, counts.shape[1]
        self.register_buffer("mean", (counts * known).sum(0) / known.sum(0).clamp(min=1))
        gain = torch.ones(snps)
        if outcomes is not None:
            gain = association(self.centred(counts), outcomes).clamp(min=FAINTEST)
        self.register_buffer("gain", gain)
        self.encoder = _tanh_layers(snps, hidden, code)
        if outcomes is not None:
            # The usual 1 / sqrt(snps) would bury the few inputs that are left.
            first = self.encoder[0].weight
            nn.init.normal_(first, std=0.5 / max(float(gain.norm()), 1))
        self.decoder = _tanh_layers(code, hidden, snps) if decoder else None

    def centred(self, counts: Tensor) -> Tensor:
        values = counts.float()
        return (values - self.mean) * (values != MISSING)

    def forward(self, counts: Tensor) -> Tensor:
        code: Tensor = self.encoder(self.centred(counts) * self.gain)
        return code


def association(centred: Tensor, outcomes: Tensor) -> Tensor:
    """(snps,) the probability that each SNP goes with the outcome, which is NaN where unknown.

    The z scores are taken as a mixture of chance and real effects, whose share is estimated. So
    where nothing stands out from chance, every probability is near 0.
    """
    known = ~outcomes.isnan()
    centred, outcomes = centred[known], outcomes[known] - outcomes[known].mean()
    squared_z = (outcomes @ centred) ** 2 / (outcomes**2 @ centred**2).clamp(min=1e-9)
    shrinkage = torch.tensor(EFFECT_VARIANCE / (1 + EFFECT_VARIANCE))
    log_bayes_factor = (squared_z * shrinkage + (1 - shrinkage).log()) / 2
    probability = torch.full_like(squared_z, 0.01)
    for _ in range(50):
        probability = torch.sigmoid(log_bayes_factor + probability.mean().logit(eps=1e-6))
    return probability


def _tanh_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs), nn.Tanh()
    )
