"""95% intervals for the true rate among the people who are given a risk."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Ints

LOGITS = np.linspace(-10, 10, 41)  # the risks at which the limits are stored
BUMPS = np.array([0.1, 0.37, 0.63, 0.9])  # where the calibration curve may bend, as quantiles
PRIOR = np.diag([0.1, 1.0, 10.0, *[10.0] * len(BUMPS)])  # keeps it finite where events are few


@dataclass(frozen=True)
class RateIntervals:
    """How far the limits lie below and above a risk, on the logit scale."""

    times: Floats  # (times,) years
    margins: Floats  # (times, LOGITS, 2)

    @classmethod
    def fit(
        cls, times: Floats, risks: Floats, chances: Floats, weights: Floats, person: Ints
    ) -> Self:
        """From held-out `risks` and the `chances` of having converted, each (points, times)."""
        starts = np.flatnonzero(np.diff(person, prepend=-1))
        pairs = zip(risks.T, chances.T, strict=True)
        margins = np.array([_margins(*pair, weights, starts) for pair in pairs])
        # Little is known of the time before anyone was seen again, but a risk only rises: a later
        # upper limit, at the risk of the same rank, also holds earlier.
        ranked = np.sort(_logit(risks), axis=0).T
        for now in reversed(range(len(times) - 1)):
            rise = np.interp(LOGITS, ranked[now], ranked[now + 1] - ranked[now])
            later = rise + np.interp(LOGITS + rise, LOGITS, margins[now + 1, :, 1])
            margins[now, :, 1] = np.minimum(margins[now, :, 1], later)
        return cls(times, margins)

    def at(self, times: Floats) -> Floats:
        """(times, LOGITS, 2) the margins at other times."""
        place = np.interp(times, self.times, np.arange(len(self.times)))
        before, share = place.astype(np.int64), (place % 1)[:, None, None]
        after = np.minimum(before + 1, len(self.times) - 1)
        margins: Floats = (1 - share) * self.margins[before] + share * self.margins[after]
        return margins


def rate_limits(risks: Floats, margins: Floats, widening: Floats | None = None) -> Floats:
    """(points, times, 2) for `risks`, (points, times), with the `margins` at those times.

    `widening`, (points,), is added on each side, on the logit scale.
    """
    logits = _logit(risks)
    place = (np.minimum(np.maximum(logits, LOGITS[0]), LOGITS[-1] - 1e-9) - LOGITS[0]) * 2
    below, times = place.astype(np.int64), np.arange(len(margins))
    low, share = margins[times, below], (place - below)[..., None]
    limits = logits[..., None] + low + share * (margins[times, below + 1] - low)
    if widening is not None:
        limits += widening[:, None, None] * [-1, 1]
    return _around(risks, 1 / (1 + np.exp(-limits)))


def rising_limits(known: tuple[Floats, Floats], horizon: int, risks: Floats, after: Ints) -> Floats:
    """(points, times, 2) limits that never fall, for `risks` at any times.

    `known` holds the risks and `rate_limits` at fixed times from 0, so that a limit does not depend
    on which other times were asked for. The limits at index `horizon` stay, and the others give way
    to them. `after`, (times,), indexes the first fixed time that is not before each of `risks`.
    """
    fixed, limits = known[0], known[1].copy()
    limits[:, horizon:] = np.maximum.accumulate(limits[:, horizon:], axis=1)
    limits[:, horizon::-1] = np.minimum.accumulate(limits[:, horizon::-1], axis=1)
    rest = (fixed[:, after] - risks) / np.maximum(fixed[:, after] - fixed[:, after - 1], 1e-300)
    rise = limits[:, after] - limits[:, after - 1]
    return _around(risks, limits[:, after] - rest[..., None] * rise)


def _around(risks: Floats, limits: Floats) -> Floats:
    """`limits`, changed in place so that rounding leaves no risk outside them."""
    np.minimum(limits[..., 0], risks, out=limits[..., 0])
    np.maximum(limits[..., 1], risks, out=limits[..., 1])
    return limits


def _logit(risks: Floats) -> Floats:
    return np.log((risks + 1e-12) / (1 - risks + 1e-12))


def _margins(risks: Floats, chances: Floats, weights: Floats, starts: Ints) -> Floats:
    """From a smooth calibration curve, with its variance taken over people.

    A parabola alone misses the bends that a model lacks, and its intervals are then too narrow.
    """
    logits, variances = _logit(risks), risks * (1 - risks) + 1e-12
    centre = np.average(logits, weights=variances)
    places = np.quantile(logits, BUMPS, weights=np.sqrt(variances), method="inverted_cdf")
    width = max(0.7 * np.diff(places).mean(), 0.05)

    def terms(at: Floats) -> Floats:
        bumps = np.exp(-(((at[:, None] - places) / width) ** 2) / 2)
        return np.hstack([np.vander(at - centre, 3, increasing=True), bumps])

    design, grid, change = terms(logits), terms(LOGITS), np.zeros(len(PRIOR))
    for _ in range(8):
        rates = 1 / (1 + np.exp(-(logits + design @ change).clip(-30, 30)))
        inverse = np.linalg.inv((design.T * weights * rates * (1 - rates)) @ design + PRIOR)
        step = inverse @ (weights * (chances - rates) @ design - PRIOR @ change)
        change += step / max(np.abs(step).max(), 1)
    # A chance that was filled in agrees with the models more than an observed outcome would.
    observed = weights @ (chances - rates) ** 2
    share = observed / (observed + weights @ (chances * (1 - chances)))
    by_person = np.add.reduceat(design * (weights * (chances - rates))[:, None], starts) / share
    covariance = inverse @ (by_person.T @ by_person + PRIOR) @ inverse
    # Beyond the risks that were given, the curve is held level and only its uncertainty grows.
    within = terms(LOGITS.clip(*np.quantile(logits, [0.01, 0.99])))
    error = np.minimum(1.96 * np.sqrt(((grid @ covariance) * grid).sum(axis=1)), 5)
    shift = within @ change
    return np.column_stack([np.minimum(shift - error, 0), np.maximum(shift + error, 0)])
