"""From hazards to the risk of onset and of dying first. The service runs this, on NumPy alone."""

from typing import NamedTuple

import numpy as np

from trajecta.arrays import Floats

# Hazards are (points, transitions, bins), in events a year, constant within each bin of time since
# the point. The bins start at `starts`, (bins,), and the last has no end.
ONSET, DEATH_WELL, DEATH_ILL = range(3)
CERTAINTY = 1 - 1e-12  # so that rounding cannot take risk plus dying first past 1


class Curves(NamedTuple):
    """Each is (points, times)."""

    risk: Floats
    death: Floats  # the risk of dying first
    years_well: Floats  # the expected time alive and well


def curves(hazards: Floats, starts: Floats, times: Floats, since: Floats | None = None) -> Curves:
    """Cumulative incidences at `times`, which is (times,) or (points, times).

    With S(u) = exp(-H01(u) - H02(u)), the risk by t is the integral of S h01 up to t, and dying
    first that of S h02. `since`, (points,), starts the integrals later, for someone well then.
    """
    widths = np.diff(starts, append=np.inf)
    spent = np.minimum(np.maximum(times[..., None] - starts, 0), widths)
    if since is not None:
        spent = np.maximum(spent - np.maximum(since[:, None, None] - starts, 0), 0)
    onset, death = hazards[:, None, ONSET], hazards[:, None, DEATH_WELL]
    leaving = onset + death
    left = leaving * spent
    before = np.zeros(left.shape)
    np.cumsum(left[..., :-1], axis=-1, out=before[..., 1:])
    years = np.exp(-before) * np.expm1(-left) / (leaving / -CERTAINTY)
    return Curves((years * onset).sum(-1), (years * death).sum(-1), years.sum(-1))


def at_horizon(hazards: Floats, starts: Floats, horizon: float) -> Floats:
    """(points, 2) the probabilities of not converting by then, and of converting."""
    return as_classes(curves(hazards, starts, np.array([horizon])).risk[:, 0])


def as_classes(risk: Floats) -> Floats:
    """(points, 2) from (points,)."""
    return np.column_stack([1 - risk, risk])
