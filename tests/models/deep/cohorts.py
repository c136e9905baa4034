"""Small cohorts in which it is known what carries the signal."""

import numpy as np
from sklearn.metrics import roc_auc_score

from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.histories import DEMOGRAPHICS, Histories
from trajecta.models.contract import TrainingSet

CAUSAL_SNPS = 4


def histories_of(lengths, seed=0, measures=6, snps=12, missing=0.1):
    """People with these numbers of visits. Each measure is a personal level plus noise."""
    rng = np.random.default_rng(seed)
    people, offsets = len(lengths), np.concatenate([[0], np.cumsum(lengths)])
    person = np.repeat(np.arange(people), lengths)
    years = np.arange(len(person)) - offsets[person] + rng.uniform(0, 0.5, len(person))
    values = rng.normal(100, 10, (people, measures))[person]
    values += rng.normal(0, 0.5, values.shape)
    values[rng.random(values.shape) < missing] = np.nan
    counts = rng.binomial(2, 0.3, (people, snps)).astype(np.int8)
    counts[rng.random(counts.shape) < missing / 5] = MISSING
    counts[rng.random(people) < missing] = MISSING
    covariates = np.column_stack(
        [rng.integers(2, size=people), rng.integers(8, 20, people), np.full(people, np.nan)]
    )
    return Histories(
        subjects=np.array([f"person-{number}" for number in range(people)], dtype=object),
        offsets=offsets,
        age=rng.uniform(60, 80, people)[person] + years,
        measures=tuple(f"score_{number}" for number in range(measures)),
        values=values.astype(np.float32),
        covariate_names=DEMOGRAPHICS,
        covariates=covariates[person].astype(np.float32),
        scanner=np.full(len(person), "", dtype=object),
        genotypes=Genotypes(tuple(f"rs{n}_A" for n in range(snps)), counts) if snps else None,
    )


def cohort(signal, people=300, seed=0, classes=2, **shape):
    """`signal` is "level" or "slope" (of the first measure), "snps" or "nothing".

    Each person's third and later visits are points, and a fifth of the people are unlabelled.
    """
    rng = np.random.default_rng([seed, 1])
    histories = histories_of(rng.integers(3, 6, people), seed, **shape)
    person, first = histories.person, histories.offsets[histories.person]
    liability = rng.standard_normal(people)
    if signal == "level":
        histories.values[:, 0] += 30 * liability[person]
    elif signal == "slope":
        # It pivots on the last visit, which therefore says nothing.
        to_last = histories.age - histories.age[histories.latest[person]]
        histories.values[:, 0] -= liability[person] * to_last
    elif signal == "snps":
        counts = histories.genotypes.counts[:, :CAUSAL_SNPS]
        liability = np.where(counts == MISSING, 0, counts - 0.6).sum(axis=1) / 1.2
    cuts = [0.6] if classes == 2 else [-0.4, 0.6]
    outcome = np.digitize(liability + rng.normal(0, 0.5, people), cuts)
    outcome[rng.random(people) < 0.2] = -1
    points = np.flatnonzero(np.arange(len(person)) - first >= 2)
    labels = outcome[person[points]]
    return TrainingSet(
        histories, points, np.eye(classes)[labels] * (labels >= 0)[:, None], 1.25 * (labels >= 0)
    )


def predict(trained, histories, points=None):
    points = histories.latest if points is None else points
    return trained.probabilities(trained.encoder.encode(histories, points))


def auc(trained, test):
    test = test.labelled()
    return roc_auc_score(test.labels, predict(trained, test.histories, test.points)[:, 1])
