"""How strongly each input goes with the outcome, so that a network can start from that.

With a few hundred people, a network that is given hundreds of inputs on equal terms learns their
noise before it finds the few that matter.
"""

import numpy as np
import torch
from torch import Tensor

from trajecta.models.contract import TrainingSet

EVIDENCE_POINTS = 10_000
FAINTEST = 0.02  # no input is switched off: it may matter only together with others
EFFECT_VARIANCE = 16.0  # of an associated SNP's z score, beyond the 1 that chance gives


def squared_z(features: Tensor, labelled: TrainingSet) -> Tensor:
    """(columns,) a score test of each column of (points, columns), clustered by person."""
    outcomes = labelled.severity - np.average(labelled.severity, weights=labelled.weights)
    residuals = torch.tensor(outcomes * labelled.weights, dtype=torch.float32)
    people, owner = np.unique(labelled.histories.person[labelled.points], return_inverse=True)
    scores = (features - features.mean(dim=0)) * residuals[:, None]
    totals = scores.new_zeros(len(people), scores.shape[1]).index_add(
        0, torch.tensor(owner), scores
    )
    return totals.sum(dim=0) ** 2 / totals.square().sum(dim=0).clamp(min=1e-6)


def emphasis(features: Tensor, labelled: TrainingSet) -> Tensor:
    """(columns,) up to 1, in proportion to each column's squared z."""
    evidence = squared_z(features, labelled)
    return (evidence / evidence.max().clamp(min=1)).clamp(min=FAINTEST)


def sparse_emphasis(features: Tensor, labelled: TrainingSet) -> Tensor:
    """(columns,) the probability of a real effect, where nearly all columns have none.

    The z scores are taken as a mixture of chance and real effects, whose share is estimated. So
    where nothing stands out from chance, every column stays faint.
    """
    shrinkage = EFFECT_VARIANCE / (1 + EFFECT_VARIANCE)
    log_bayes_factor = (squared_z(features, labelled) * shrinkage + np.log1p(-shrinkage)) / 2
    probability = torch.full((features.shape[1],), 0.01)
    for _ in range(50):
        probability = torch.sigmoid(log_bayes_factor + probability.mean().logit(eps=1e-6))
    return probability.clamp(min=FAINTEST)
