"""Penalised regression of one transition's hazard on expected events and years at risk."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.models.risk_curves.hazard_model import hazards_from

MAX_STEPS = 25
SETTLED = 0.02  # in log-likelihood: far inside the sampling error
MIN_PENALTY, MAX_PENALTY = 1.0, 1e5


@dataclass(frozen=True)
class Terms:
    """Some `columns` of the design, each times one `shape` over the bins, with a ridge penalty."""

    columns: Ints
    shape: Floats  # (bins,)
    penalty: float  # 1 / the prior variance of each coefficient
    adapts: bool = False  # whether the penalty is only a start, and is estimated


def time_shapes(starts: Floats, end: float) -> Floats:
    """(4, bins) Legendre polynomials in the root of time, which gives the early years room."""
    middles = np.sqrt((starts + np.append(starts[1:], end)) / 2 / end)
    return np.polynomial.legendre.legvander(2 * middles - 1, 3).T


class HazardRegression:
    """log h = offset + the sum of the terms. `parameters` holds all their coefficients in a row."""

    def __init__(self, design: Floats, terms: list[Terms], offset: Floats | float) -> None:
        self.terms = [each for each in terms if len(each.columns)]
        self.offset, self._width = offset, design.shape[1]
        self._blocks = [np.ascontiguousarray(design[:, each.columns]) for each in self.terms]
        self._shapes = np.array([each.shape for each in self.terms])
        sizes = [len(each.columns) for each in self.terms]
        self._places = [
            slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)
        ]
        self.penalties = np.repeat([each.penalty for each in self.terms], sizes).astype(float)
        self.parameters: Floats = np.zeros(sum(sizes))
        self.curvature = np.diag(self.penalties)  # of the penalised loss, at the last step

    def hazards(self, parameters: Floats) -> Floats:
        """(points, bins)."""
        parts = zip(self._blocks, self._places, strict=True)
        by_term = np.array([block @ parameters[place] for block, place in parts])
        return hazards_from(self.offset + by_term.T @ self._shapes)

    def gradient(self, parameters: Floats, residuals: Floats) -> Floats:
        """Of the penalised log-likelihood, from its gradient by the log hazards."""
        pairs = zip(self._shapes @ residuals.T, self._blocks, strict=True)
        slopes: Floats = np.concatenate([own @ block for own, block in pairs])
        slopes -= self.penalties * parameters
        return slopes

    def coefficients(self) -> Floats:
        """(design columns, bins), without the offset."""
        table = np.zeros((self._width, self._shapes.shape[1]))
        for each, place in zip(self.terms, self._places, strict=True):
            table[each.columns] += self.parameters[place, None] * each.shape
        return table

    def fit(self, events: Floats, exposure: Floats, adapt: bool) -> None:
        """Newton's method on the Poisson likelihood. With `adapt`, each step also moves the
        penalties toward those of highest marginal likelihood, by MacKay's update."""

        def objective(parameters: Floats, hazards: Floats) -> float:
            fit = np.vdot(events, np.log(hazards)) - np.vdot(exposure, hazards)
            return float(fit - self.penalties @ parameters**2 / 2)

        hazards = self.hazards(self.parameters)
        for _ in range(MAX_STEPS):
            fitted = hazards * exposure
            self.curvature = self._information(fitted) + np.diag(self.penalties)
            gradient = self.gradient(self.parameters, events - fitted)
            covariance = np.linalg.inv(self.curvature)
            step, before = covariance @ gradient, objective(self.parameters, hazards)
            gain = step @ gradient / 2
            for _ in range(30):
                hazards = self.hazards(self.parameters + step)
                if objective(self.parameters + step, hazards) >= before:
                    break
                step /= 2
            self.parameters = self.parameters + step
            if gain < SETTLED:
                break
            if adapt:
                self._adapt(covariance.diagonal())

    def _information(self, fitted: Floats) -> Floats:
        information = np.empty_like(self.curvature)
        pairs = list(combinations_with_replacement(range(len(self.terms)), 2))
        weights = np.array([self._shapes[a] * self._shapes[b] for a, b in pairs]) @ fitted.T
        for (a, b), weight in zip(pairs, weights, strict=True):
            block = (self._blocks[a].T * weight) @ self._blocks[b]
            information[self._places[a], self._places[b]] = block
            information[self._places[b], self._places[a]] = block.T
        return information

    def _adapt(self, variances: Floats) -> None:
        for each, place in zip(self.terms, self._places, strict=True):
            if each.adapts:
                freedom = (1 - self.penalties[place] * variances[place]).sum()
                squares = self.parameters[place] @ self.parameters[place]
                # One made-up coefficient at the starting penalty steadies a small group.
                penalty = (freedom + 1) / (squares + 1 / each.penalty)
                self.penalties[place] = np.clip(penalty, MIN_PENALTY, MAX_PENALTY)
