"""Allele counts, and their alignment on the allele that a model counts."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MISSING = -1
# Two alleles can be told apart only if both are written the same way. PLINK's 0 is no allele.
ALLELE_CODINGS = tuple(map(re.compile, (r"[ACGT]+|\*", "[1-4]", "[ID]")))


@dataclass(frozen=True)
class Genotypes:
    """`counts` is (people, snps): 0, 1, 2 or MISSING, with people in their cohort's order.

    SNPs are named as PLINK's .raw names them, `<id>_<counted allele>`.
    """

    snps: tuple[str, ...]
    counts: NDArray[np.int8]

    def aligned(self, snps: tuple[str, ...]) -> "Genotypes":
        """The counts of `snps`: flipped where the other allele was counted, and MISSING where the
        SNP is absent or its allele cannot be told."""
        if snps == self.snps:
            return self
        position = {name.rpartition("_")[0]: column for column, name in enumerate(self.snps)}
        counts = np.full((len(self.counts), len(snps)), MISSING, dtype=np.int8)
        for column, name in enumerate(snps):
            source = position.get(name.rpartition("_")[0])
            if source is None:
                continue
            held, alleles = self.counts[:, source], {_allele(name), _allele(self.snps[source])}
            if len(alleles) == 1:
                counts[:, column] = held
            elif any(all(map(coding.fullmatch, alleles)) for coding in ALLELE_CODINGS):
                counts[:, column] = np.where(held == MISSING, MISSING, 2 - held)
        return Genotypes(snps, counts)


def _allele(snp: str) -> str:
    """The counted one. PLINK may add the other in brackets: `rs1_A(/G)`."""
    return snp.rpartition("_")[2].partition("(")[0].upper()
