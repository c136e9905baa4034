"""Standardising features before they reach a graph.

It is done here and not in ONNX, whose different rounding would move values across trees' splits.
"""

import numpy as np

from trajecta.arrays import Floats

WIDEST = 6.0  # standard deviations; bounds the pull of an outlier


def moments(features: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and SD, skipping NaN. A column that never varies gets an infinite SD."""
    seen = ~np.isnan(features)
    count = np.maximum(seen.sum(axis=0), 1)
    mean = np.sum(features, axis=0, where=seen, dtype=np.float64) / count
    sd = np.sqrt(np.sum((features - mean) ** 2, axis=0, where=seen) / count)
    return mean, np.where(sd > 1e-9 * np.abs(mean), sd, np.inf)


def standardised(features: Floats, mean: Floats, sd: Floats) -> Floats:
    """Finite float32 values, with the training mean in place of NaN."""
    scores = (features - mean) / sd
    scores[np.isnan(scores)] = 0
    return np.minimum(np.maximum(scores, -WIDEST), WIDEST).astype(np.float32)
