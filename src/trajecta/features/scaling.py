"""Standardising features before they reach a graph.

It is done here and not in ONNX, whose different rounding would move values across trees' splits.
"""

import numpy as np

from trajecta.arrays import Floats

WIDEST = 6.0  # standard deviations; bounds the pull of an outlier


def moments(features: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and SD, skipping NaN. A column that never varies gets an infinite SD."""
    missing, centred = np.isnan(features), features.astype(np.float64)
    count = np.maximum(len(features) - np.count_nonzero(missing, axis=0), 1)
    centred[missing] = 0
    mean = centred.sum(axis=0) / count
    centred -= mean
    centred[missing] = 0
    sd = np.sqrt(np.einsum("i...,i...->...", centred, centred) / count)
    return mean, np.where(sd > 1e-9 * np.abs(mean), sd, np.inf)


def standardised(features: Floats, mean: Floats, sd: Floats) -> Floats:
    """Finite float32 values, with the training mean in place of NaN."""
    scores = features - mean
    scores /= sd
    scores[np.isnan(scores)] = 0
    return scores.clip(-WIDEST, WIDEST, out=scores).astype(np.float32)
