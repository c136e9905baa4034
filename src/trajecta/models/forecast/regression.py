"""Ridge regressions whose every prediction comes from a fit that lacked that person's fold."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trajecta.arrays import Floats, Ints

PENALTIES = np.array([30.0, 300, 3000, 30_000])  # in rows of standardised features
REWEIGHTINGS = 2
SMALL_ERROR = 0.5  # of the mean one; below it the loss is squared, which keeps the weights finite


@dataclass(frozen=True)
class Fit:
    coefficients: Floats  # (features,) from all the rows
    held_out: Floats  # (rows,) predictions
    penalty: float


@dataclass(frozen=True)
class Design:
    columns: Floats  # (features, rows), with the rows in order of fold
    edges: Ints  # (folds + 1,) where each fold starts
    shrunk: Floats  # (features,) the multiple of the penalty that each bears

    def ridge(self, target: Floats, weights: Floats, penalties: Floats = PENALTIES) -> Fit:
        """Weighted least squares, with the one of `penalties` that does best on held-out folds."""
        table = np.vstack([self.columns, target], dtype=np.float32)
        table *= np.sqrt(weights / weights.mean(), dtype=np.float32)
        parts = [table[:, start:end] for start, end in pairwise(self.edges)]
        own = np.array([part @ part.T for part in parts], dtype=np.float64)
        total = own.sum(axis=0)
        others = np.concatenate([total - own, total[None]])  # the last leaves nothing out
        systems = others[:, :-1, :-1] + penalties[:, None, None, None] * np.diag(self.shrunk)
        solved = np.linalg.solve(systems, others[:, :-1, -1:])[..., 0]
        signed = np.concatenate([solved[:, :-1], np.full((*solved[:, :-1].shape[:2], 1), -1)], 2)
        best = np.argmin((signed[:, :, None] @ own @ signed[..., None]).sum(axis=1))
        by_fold = zip(solved[best].astype(np.float32), pairwise(self.edges), strict=False)
        held_out = [fold @ self.columns[:, start:end] for fold, (start, end) in by_fold]
        return Fit(solved[best, -1], np.concatenate(held_out), penalties[best])

    def median(self, target: Floats) -> Fit:
        """Nearly least absolute errors, by reweighting. Rows start at a prediction of zero."""
        errors, penalties = target, PENALTIES
        for _ in range(REWEIGHTINGS + 1):
            fit = self.ridge(target, 1 / floored_size(errors), penalties)
            errors = target - fit.held_out
        return fit


def floored_size(errors: Floats) -> Floats:
    size = np.abs(errors)
    floored: Floats = np.maximum(size, SMALL_ERROR * size.mean() + 1e-6)
    return floored
