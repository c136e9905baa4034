"""Ridge regressions that also predict each row from a fit that lacked its fold."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trajecta.arrays import Floats, Ints, Mask

MEDIAN_STEPS = 2
SHARES = np.linspace(0, 1, 11, dtype=np.float32)
SMALL_ERROR = 0.5  # of the mean one; below it the loss is squared, which keeps the weights finite


@dataclass(frozen=True)
class Fit:
    coefficients: Floats  # (features,) from all the rows
    held_out: Floats  # (rows,) predictions


@dataclass(frozen=True)
class Design:
    columns: Floats  # (features, rows), with the rows in order of fold
    edges: Ints  # (folds + 1,) where each fold starts
    penalties: Floats  # (features,)
    is_apart: Mask  # (rows,) a group whose errors are of another size than the rest's

    def ridge(self, target: Floats, weights: Floats) -> Fit:
        """Weighted least squares. Each fold's sums are taken once, and serve every fit."""
        folds = [slice(start, end) for start, end in pairwise(self.edges)]
        roots = np.sqrt(weights / weights.mean(), dtype=np.float32)
        table = np.empty((len(self.columns) + 1, len(target)), dtype=np.float32)
        np.multiply(self.columns, roots, out=table[:-1])
        table[-1] = target * roots
        own = np.array([table[:, fold] @ table[:, fold].T for fold in folds], dtype=np.float64)
        sums = own.sum(axis=0) - np.concatenate([own, 0 * own[:1]])  # the last leaves nothing out
        systems = sums[:, :-1, :-1] + np.diag(self.penalties)
        *by_fold, whole = np.linalg.solve(systems, sums[:, :-1, -1:])[..., 0].astype(np.float32)
        held_out = [fit @ self.columns[:, fold] for fit, fold in zip(by_fold, folds, strict=True)]
        return Fit(whole, np.concatenate(held_out))

    def median(self, target: Floats, weights: Floats) -> Fit:
        """Nearly the least absolute errors, by reweighting from a prediction of zero.

        The fit is then mixed with that prediction, in the share that did best on held-out rows.
        """
        errors = target
        for _ in range(MEDIAN_STEPS):
            fit = self.ridge(target, weights / self.sizes(errors))
            errors = target - fit.held_out
        share = SHARES[(np.abs(target - SHARES[:, None] * fit.held_out) @ weights).argmin()]
        return Fit(share * fit.coefficients, share * fit.held_out)

    def sizes(self, errors: Floats) -> Floats:
        """Absolute errors, raised to SMALL_ERROR of the mean in their group."""
        sizes = np.abs(errors)
        means = np.bincount(self.is_apart, sizes) / np.maximum(np.bincount(self.is_apart), 1)
        raised: Floats = np.maximum(sizes, SMALL_ERROR * means[self.is_apart.view(np.uint8)] + 1e-6)
        return raised
