"""The illness-death likelihood, and what it implies about unseen onsets.

A point was last seen well at L, first seen ill at R, and died (d = 1) or was last known alive at T.
With S(u) = exp(-H01(u) - H02(u)) and S12(u, t) = exp(H12(u) - H12(t)), its likelihood is

    seen ill:      integral from L to R of S(u) h01(u) S12(u, T) du * h12(T)^d
    not seen ill:  S(T) h02(T)^d  +  the same integral from L to T

An exact onset replaces the integral by its integrand. The hazards are constant within bins, so each
piece of the integral has a closed form. Its share of the likelihood is the chance that onset fell
there, which gives the expected events and years at risk; these in turn give the exact gradient.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from trajecta.arrays import Floats, Mask
from trajecta.cohort.outcomes import Outcomes
from trajecta.models.risk_curves.curves import DEATH_ILL, DEATH_WELL, ONSET, curves


class Expected(NamedTuple):
    """Given what was seen. Both are (points, transitions, periods)."""

    events: Floats
    exposure: Floats  # years at risk of the transition


def log_likelihood(hazards: Floats, starts: Floats, outcomes: Outcomes) -> tuple[Floats, Expected]:
    """(points,) log-likelihoods, and the expected counts in each bin until follow-up ends.

    The gradient by the log hazards is `events - hazards * exposure`.
    """
    cuts = np.tile(np.append(starts, np.inf), (len(hazards), 1))
    values, expected, _ = _posterior(hazards, starts, outcomes, cuts)
    return values, expected


def completed(hazards: Floats, starts: Floats, outcomes: Outcomes, cuts: Floats) -> Expected:
    """The expected counts between rising `cuts`, (points, periods + 1), had nobody been lost.

    The person was well before time 0. After follow-up ends, whoever may still be well goes on by
    their hazards. Only the transitions out of the well state are given.
    """
    _, expected, still_well = _posterior(hazards, starts, outcomes, cuts)
    later = np.diff(curves(hazards, starts, cuts, since=outcomes.end)) * still_well[:, None]
    return Expected(
        expected.events[:, :DEATH_ILL] + later[:2].swapaxes(0, 1),
        expected.exposure[:, :DEATH_ILL] + (np.diff(np.minimum(cuts, 0)) + later[2])[:, None],
    )


def _posterior(
    hazards: Floats, starts: Floats, outcomes: Outcomes, cuts: Floats
) -> tuple[Floats, Expected, Floats]:
    shape = len(hazards), 3, cuts.shape[1] - 1
    expected = Expected(np.zeros(shape), np.zeros(shape))
    seen = outcomes.well, outcomes.ill, outcomes.end, outcomes.died
    values, still_well = _walk(np.ascontiguousarray(hazards), starts, *seen, cuts, *expected)
    return values, expected, still_well


@njit(cache=True, nogil=True, error_model="numpy")
def _walk(
    hazards: Floats,
    starts: Floats,
    well: Floats,
    ill: Floats,
    end: Floats,
    died: Mask,
    cuts: Floats,
    events: Floats,
    exposure: Floats,
) -> tuple[Floats, Floats]:
    """Fills `events` and `exposure`. Returns the log-likelihood and the chance of ending well."""
    values, still_well = np.empty(len(well)), np.empty(len(well))
    bins, periods = len(starts), cuts.shape[1] - 1
    # Follow-up is cut into pieces that each lie in one bin and one period, on one side of L and R.
    size = bins + periods + 4
    widths, masses, delays = np.empty(size), np.empty(size), np.empty(size)
    owners = np.empty(size, dtype=np.int64)
    for i in range(len(well)):
        own, seen_ill = hazards[i], not np.isnan(ill[i])
        latest = ill[i] if seen_ill else end[i]
        time, k, period, pieces = 0.0, 0, -1, 0
        # `certain` is the log of what all paths share. `onsets` is the mass of those that have
        # fallen ill and lived until now, and `healthy` of the one that has not.
        certain, onsets, healthy = 0.0, 0.0, 1.0
        ill_hazard = 0.0  # H12 since L, by which `masses` are scaled up
        while True:
            while k + 1 < bins and starts[k + 1] <= time:
                k += 1
            while period < periods and cuts[i, period + 1] <= time:
                period += 1
            stop = end[i]
            for limit in (well[i], latest):
                stop = min(stop, limit) if limit > time else stop
            stop = min(stop, starts[k + 1]) if k + 1 < bins else stop
            stop = min(stop, cuts[i, period + 1]) if period < periods else stop
            width, mass, delay = stop - time, 0.0, 0.0
            onset, leaving = own[ONSET, k], own[ONSET, k] + own[DEATH_WELL, k]
            if stop <= well[i]:
                certain -= leaving * width
                if seen_ill and stop == ill[i]:
                    mass, delay = onset, width
            elif stop <= latest:
                x = (own[DEATH_ILL, k] - leaving) * width
                growth = np.expm1(x)
                small = abs(x) < 1e-4
                mass = healthy * np.exp(ill_hazard) * onset * width
                mass *= 1 + x / 2 + x * x / 6 if small else growth / x
                delay = width * (0.5 + x / 12 if small else 1 + 1 / growth - 1 / x)
                healthy *= np.exp(-leaving * width)
                ill_hazard += own[DEATH_ILL, k] * width
            else:
                certain -= own[DEATH_ILL, k] * width
            widths[pieces], masses[pieces], delays[pieces] = width, mass, delay
            owners[pieces] = period
            onsets, pieces, time = onsets + mass, pieces + 1, stop
            if time >= end[i]:
                break

        scale = np.exp(-ill_hazard) * (own[DEATH_ILL, k] if died[i] else 1.0)
        healthy = 0.0 if seen_ill else healthy * (own[DEATH_WELL, k] if died[i] else 1.0)
        total = healthy + onsets * scale
        values[i] = certain + np.log(total)
        remaining = 1.0  # the chance of being well still
        for piece in range(pieces):
            chance, period = masses[piece] * scale / total, owners[piece]
            remaining = max(remaining - chance, 0.0)
            if 0 <= period < periods:
                years_well = remaining * widths[piece] + chance * delays[piece]
                events[i, ONSET, period] += chance
                exposure[i, ONSET, period] += years_well
                exposure[i, DEATH_WELL, period] += years_well
                exposure[i, DEATH_ILL, period] += widths[piece] - years_well
        still_well[i] = 0.0 if died[i] else healthy / total
        if died[i] and 0 <= period < periods:
            events[i, DEATH_WELL, period] += healthy / total
            events[i, DEATH_ILL, period] += 1 - healthy / total
    return values, still_well
