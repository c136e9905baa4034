"""Sigmoid calibration, for any number of classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajecta.arrays import Floats

MIN_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Calibration:
    """softmax(slope * log p + intercepts): for two classes, Platt's scaling of the logit."""

    slope: float
    intercepts: list[float]

    @classmethod
    def fit(cls, probabilities: Floats, chances: Floats, weights: Floats) -> Self:
        """By weighted likelihood, on predictions for people whom the model had not seen."""
        from scipy.optimize import minimize

        classes = probabilities.shape[1]
        logs = _logs(probabilities)
        identity = np.array([1.0, *[0.0] * classes])

        def loss(parameters: Floats) -> tuple[float, Floats]:
            fitted = _softmax(parameters[0] * logs + parameters[1:])
            error = weights[:, None] * (fitted - chances)
            # A weak pull towards no change keeps a small, separable sample from diverging.
            change = parameters - identity
            value = change @ change / 2 - weights @ (chances * np.log(fitted + 1e-300)).sum(axis=1)
            return value, change + np.array([(error * logs).sum(), *error.sum(axis=0)])

        bounds = [(0.01, None), *[(None, None)] * classes]  # a negative slope would reverse ranks
        slope, *intercepts = minimize(loss, identity, jac=True, bounds=bounds).x.tolist()
        return cls(slope, intercepts)

    def apply(self, probabilities: Floats) -> Floats:
        return _softmax(self.slope * _logs(probabilities) + self.intercepts)


def _logs(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, MIN_PROBABILITY), dtype=np.float64)


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
    return probabilities
