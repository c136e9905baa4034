"""ROC, calibration and decision curves, in steps that each hold a group of people."""

from dataclasses import dataclass

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.cohort.points import Points
from trajecta.metrics.decisions import net_benefit
from trajecta.metrics.disclosure import risk_cuts
from trajecta.metrics.resampling import Interval, intervals
from trajecta.metrics.scores import ratio, weighted_mean

CALIBRATION_GROUPS = 7


@dataclass(frozen=True)
class Curves:
    thresholds: Floats
    true_positives: Interval  # (3, thresholds) as a share of the cases
    false_positives: Interval  # as a share of the rest
    net_benefit: Interval
    predicted: Interval  # (3, groups) the mean risk in groups of rising risk
    observed: Interval


def trace(risk: Floats, points: Points, outcome: int, smallest: int, resamples: int) -> Curves:
    """For the class `outcome` against the rest."""
    known = points.weights > 0
    cuts = risk_cuts(risk[known], points.person[known], smallest)
    # Calibration groups are whole steps, or comparing two curves would give away a part of one.
    steps = len(cuts) + 1
    groups = min(CALIBRATION_GROUPS, max(steps // 2, 1))
    group = np.searchsorted(cuts, risk, side="right") * groups // steps

    def statistic(which: Ints, weights: Floats) -> dict[str, Floats]:
        own, case = risk[which], points.chances[which, outcome]
        called, member = own[:, None] >= cuts, group[which, None] == range(groups)
        sizes = weights @ member
        return {
            "true_positives": weighted_mean(called, weights * case),
            "false_positives": weighted_mean(called, weights * (1 - case)),
            "net_benefit": net_benefit(own, case, weights, cuts),
            "predicted": ratio(weights @ (member * own[:, None]), sizes),
            "observed": ratio(weights @ (member * case[:, None]), sizes),
        }

    return Curves(cuts, **intervals(points, statistic, resamples))
