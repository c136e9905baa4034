"""Allele counts, and their alignment on the allele that a model counts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MISSING = -1


@dataclass(frozen=True)
class Genotypes:
    """`counts` is (people, snps): 0, 1, 2 or MISSING, with people in their cohort's order.

    SNPs are named as PLINK's .raw names them, `<id>_<counted allele>`.
    """

    snps: tuple[str, ...]
    counts: NDArray[np.int8]

    def aligned(self, snps: tuple[str, ...]) -> "Genotypes":
        """The counts of `snps`: flipped where the other allele was counted, MISSING if absent."""
        if snps == self.snps:
            return self
        position = {name.rpartition("_")[0]: column for column, name in enumerate(self.snps)}
        counts = np.full((len(self.counts), len(snps)), MISSING, dtype=np.int8)
        for column, name in enumerate(snps):
            source = position.get(name.rpartition("_")[0])
            if source is not None:
                held = self.counts[:, source]
                same = self.snps[source] == name
                counts[:, column] = held if same else np.where(held == MISSING, MISSING, 2 - held)
        return Genotypes(snps, counts)
