"""The raw arrays that images, sequences and snapshots are made of."""

import numpy as np
from numpy.typing import NDArray

from trajecta.arrays import Floats, Ints
from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.histories import Histories, carry_forward

# Means, ranges and noise levels are settled long before this many points.
SAMPLED_POINTS = 10_000


def visit_table(histories: Histories) -> NDArray[np.float32]:
    """(visits, measures + 1 + covariates), NaN where missing."""
    columns = [histories.values, histories.age[:, None], histories.covariates]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def latest_inputs(histories: Histories, points: Ints) -> Floats:
    """(points, measures + 1 + covariates), NaN for what a person has never had."""
    values = carry_forward(histories.values, histories.offsets)[points]
    return np.hstack([values, histories.age[points, None], histories.covariates[points]])


def sample_around(histories: Histories, points: Ints) -> tuple[Histories, Ints]:
    """`histories.around` an evenly spread sample of the points."""
    return histories.around(points[:: -(-len(points) // SAMPLED_POINTS)])


def allele_counts(histories: Histories, points: Ints, snps: tuple[str, ...]) -> NDArray[np.int8]:
    """(points, snps) of the alleles that `snps` name; MISSING where the person has none."""
    held = histories.genotypes
    if held is None:
        return np.full((len(points), len(snps)), MISSING, dtype=np.int8)
    return Genotypes(held.snps, held.counts[histories.person[points]]).aligned(snps).counts
