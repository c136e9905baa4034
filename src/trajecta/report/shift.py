"""How far another cohort's inputs lie from those that a model was trained on."""

from dataclasses import dataclass

import numpy as np

from trajecta.cohort.histories import Histories
from trajecta.features.ranges import input_table
from trajecta.inference.risk import RiskModel
from trajecta.metrics.resampling import count_people


@dataclass(frozen=True)
class Shift:
    """Over visits. Where too few people have the input, all but the first two are None."""

    training_mean: float
    missing: float
    mean: float | None = None
    difference: float | None = None  # of the means, in training SDs
    sd_ratio: float | None = None
    outside_range: float | None = None  # the share that prediction would flag


def input_shift(model: RiskModel, own: Histories, smallest: int) -> dict[str, Shift]:
    """By input, furthest first, over all the visits of `own`."""
    ranges, table = model.ranges, input_table(model.numeric_inputs(own))
    unusual, shifts = ranges.unusual(table), {}
    for column in np.flatnonzero(~np.isnan(ranges.mean)):
        name, mean, sd = ranges.names[column], float(ranges.mean[column]), float(ranges.sd[column])
        seen = ~np.isnan(table[:, column])
        missing, values = float(1 - seen.mean()), table[seen, column].astype(np.float64)
        shifts[name] = Shift(mean, missing)
        if count_people(own.person[seen]) >= smallest:
            here = float(values.mean())
            far, wide = ((here - mean) / sd, float(values.std()) / sd) if sd else (None, None)
            shifts[name] = Shift(
                mean, missing, here, far, wide, float(unusual[seen, column].mean())
            )

    def distance(name: str) -> float:
        return np.inf if shifts[name].mean is None else abs(shifts[name].difference or 0)

    return {name: shifts[name] for name in sorted(shifts, key=distance, reverse=True)}
