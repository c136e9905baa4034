"""The imaging-genetic autoencoder's network, and the graphs that are made from it."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from trajecta.features.sequences import YEARS_PER_UNIT, SequenceEncoder
from trajecta.models.contract import TrainingSet
from trajecta.models.deep.calibration import Calibrated
from trajecta.models.deep.evidence import emphasis
from trajecta.models.deep.recurrent import FusedLstm, PeepholeLstm
from trajecta.models.deep.snps import SnpAutoencoder


class Enrichment(nn.Module):
    """Records and SNPs to a fixed-length code, and from the code a class or a record."""

    gain: Tensor

    def __init__(
        self,
        encoder: SequenceEncoder,
        snps: SnpAutoencoder | None,
        prevalence: Tensor,
        *,
        units: int,
        snp_code: int,
        peepholes: bool,
        decoder: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.snps, self.units, self.context_size = snps, units, encoder.context_size
        self.dropout = dropout
        self.register_buffer("gain", torch.ones(encoder.record_size))
        self.lstm: nn.Module = (PeepholeLstm if peepholes else FusedLstm)(
            encoder.record_size, units
        )
        self.decoder = None
        if decoder:
            self.decoder = nn.Sequential(
                nn.Linear(units + 1, 2 * units),
                nn.LeakyReLU(0.1),
                nn.Linear(2 * units, 2 * units),
                nn.Tanh(),
                nn.Linear(2 * units, len(encoder.measures)),
            )
        head = nn.Linear(units, len(prevalence))
        head.bias.data = prevalence.clamp(min=1e-3).log().float()
        joined = units + (snp_code if snps else 0) + self.context_size
        self.predictor = nn.Sequential(nn.Linear(joined, units), nn.LeakyReLU(0.1), head)

    def emphasise(self, records: Tensor, labelled: TrainingSet) -> None:
        """From each labelled point's own record. The context keeps its full weight."""
        self.gain[: -self.context_size] = emphasis(records[:, : -self.context_size], labelled)

    def codes(
        self, records: Tensor, genotypes: Tensor | None, owner: Tensor, step: Tensor
    ) -> Tensor:
        """(points, code) for the point at `step` of sequence `owner`: the LSTM's, then the SNPs'.

        The LSTM runs forwards only, so one pass serves all of a person's points.
        """
        gain = self.gain
        if self.training:
            # The same features are hidden at every visit, or the LSTM would average the gaps away.
            gain = gain.repeat(len(records), 1, 1)
            nn.functional.dropout(gain[..., : -self.context_size], self.dropout, inplace=True)
        codes: Tensor = self.lstm(records * gain)[owner, step]
        if self.snps is None:
            return codes
        return torch.cat([codes, self.snps(genotypes)[owner]], dim=1)

    def logits(self, codes: Tensor, records: Tensor) -> Tensor:
        """From each point's code and its own visit's record, for the demographics."""
        codes = nn.functional.dropout(codes, self.dropout, self.training)
        logits: Tensor = self.predictor(torch.cat([codes, records[:, -self.context_size :]], dim=1))
        return logits

    def reconstruct(self, codes: Tensor, times: Tensor) -> Tensor:
        """(points, times, measures) standardised, at time stamps counted from each point."""
        assert self.decoder is not None
        repeated = codes[:, None, : self.units].expand(-1, times.shape[1], -1)
        values: Tensor = self.decoder(torch.cat([repeated, times[:, :, None]], dim=2))
        return values


class Risk(nn.Module):
    """At each point: the members' mean probabilities, and their codes end to end."""

    def __init__(self, members: Sequence[Enrichment], calibration: Calibrated | None) -> None:
        super().__init__()
        self.members, self.finish = _listed(members), calibration or nn.Identity()
        self.eval()

    def forward(
        self, records: Tensor, lengths: Tensor, owner: Tensor, genotypes: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        at = owner, lengths - 1
        latest = records[at]
        codes = [member.codes(records, genotypes, *at) for member in self.members]
        logits = [
            member.logits(own, latest) for member, own in zip(self.members, codes, strict=True)
        ]
        return self.finish(torch.stack(logits).softmax(dim=2).mean(dim=0)), torch.cat(codes, dim=1)


class Reconstruction(nn.Module):
    """From an embedding, the members' mean of every measure in the encoder's units."""

    mean: Tensor
    sd: Tensor

    def __init__(self, members: Sequence[Enrichment], encoder: SequenceEncoder) -> None:
        super().__init__()
        self.members = _listed(members)
        self.register_buffer("mean", torch.tensor(encoder.mean[: len(encoder.measures)]))
        self.register_buffer(
            "sd", torch.tensor(encoder.sd[: len(encoder.measures)]).nan_to_num(posinf=0)
        )
        self.eval()

    def forward(self, embedding: Tensor, years: Tensor) -> Tensor:
        """`years` is (points, times): how long after the point, or negative for before."""
        pairs = zip(self.members, embedding.chunk(len(self.members), dim=1), strict=True)
        values = [each.reconstruct(codes, years / YEARS_PER_UNIT) for each, codes in pairs]
        return self.mean + self.sd * torch.stack(values).mean(dim=0)


def _listed(members: Sequence[Enrichment]) -> Sequence[Enrichment]:
    return cast("Sequence[Enrichment]", nn.ModuleList(members))
