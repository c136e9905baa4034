"""The latest record and the SNPs, side by side."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.genotypes import MISSING
from trajecta.cohort.histories import Histories
from trajecta.features.last_visit import LastVisitEncoder
from trajecta.features.visit_table import allele_counts


@dataclass(frozen=True)
class SnapshotEncoder:
    kind: ClassVar[str] = "snapshot"

    measures: tuple[str, ...]
    mean: Floats
    sd: Floats
    snps: tuple[str, ...]
    mean_count: Floats  # (snps,)
    loadings: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def fit(cls, histories: Histories, points: Ints, *, snps: bool) -> Self:
        latest = LastVisitEncoder.fit(histories, points)
        names = histories.genotypes.snps if snps and histories.genotypes else ()
        counts = allele_counts(histories, points, names)
        known = counts != MISSING
        mean_count = (counts * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        genes = names, mean_count.astype(np.float32)
        return cls(latest.measures, latest.mean, latest.sd, *genes, latest.loadings)

    def encode(self, histories: Histories, points: Ints) -> dict[str, Array]:
        """`features` is the last visit's, then each centred allele count, or 0 where missing."""
        encoder = LastVisitEncoder(self.measures, self.mean, self.sd, self.loadings)
        latest = encoder.encode(histories, points)
        counts = allele_counts(histories, points, self.snps)
        centred = (counts - self.mean_count) * (counts != MISSING)
        return {"features": np.hstack([latest["features"], centred])}
