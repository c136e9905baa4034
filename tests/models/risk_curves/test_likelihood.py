"""The likelihood and the curves, against numerical integration and against SmoothHazard."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from trajecta.cohort.outcomes import Outcomes
from trajecta.models.risk_curves.curves import curves
from trajecta.models.risk_curves.likelihood import completed, log_likelihood

STARTS = np.array([0, 0.7, 2, 4.5])
seeds = st.integers(0, 10_000)


def seen(well, ill, end, died):
    well, ill, end = np.array([well, ill, end], dtype=float)
    return Outcomes(0 * well, well == well, well, ill, end, np.array(died, dtype=bool))


def every_kind(seed):
    """Seen ill, ill exactly, never seen ill and not followed at all; each dead and alive."""
    rng = np.random.default_rng(seed)
    well, ill, end = np.sort(rng.uniform(0, 7, (3, 8)), axis=0)
    ill[2:4], ill[4:], well[6:], end[7] = well[2:4], np.nan, 0, 0
    return np.exp(rng.normal(-2, 1, (8, 3, 4))), seen(well, ill, end, np.arange(8) % 2 == 0)


def by_quadrature(hazards, well, ill, end, died):
    def rate(k, t):
        return hazards[k, max(STARTS.searchsorted(t) - 1, 0)]

    def total(k, t):
        return hazards[k] @ np.clip(t - STARTS, 0, np.diff(STARTS, append=np.inf))

    def onset(u):
        lived = np.exp(total(2, u) - total(2, end)) * rate(2, end) ** died
        return np.exp(-total(0, u) - total(1, u)) * rate(0, u) * lived

    if ill == well:
        return onset(ill)
    if not np.isnan(ill):
        return quad(onset, well, ill, points=STARTS)[0]
    never = np.exp(-total(0, end) - total(1, end)) * rate(1, end) ** died
    return never + quad(onset, well, end, points=STARTS)[0]


@given(seeds)
def test_the_likelihood_is_the_integral(seed):
    hazards, own = every_kind(seed)
    expected = list(map(by_quadrature, hazards, own.well, own.ill, own.end, own.died))
    assert log_likelihood(hazards, STARTS, own)[0] == pytest.approx(np.log(expected), abs=1e-7)


@given(seeds, st.booleans())
def test_the_gradient_is_exact(seed, equal_rates):
    hazards, outcomes = every_kind(seed)
    if equal_rates:  # where the closed form would divide by zero
        hazards[:, 2] = hazards[:, 0] + hazards[:, 1]
    events, exposure = log_likelihood(hazards, STARTS, outcomes)[1]
    direction = np.random.default_rng(seed).normal(size=hazards.shape)
    up, down = (
        log_likelihood(hazards * np.exp(step * direction), STARTS, outcomes)[0]
        for step in (1e-5, -1e-5)
    )
    slope = ((events - hazards * exposure) * direction).sum(axis=(1, 2))
    assert slope == pytest.approx((up - down) / 2e-5, abs=1e-6)


@given(seeds, st.floats(-40, 2.5))
def test_curves_never_fall_and_never_pass_one(seed, level):
    rng = np.random.default_rng(seed)
    hazards = np.exp(np.clip(rng.normal(level, 3, (50, 2, 4)), -40, 2.5))
    times = np.sort(np.concatenate([STARTS, STARTS + 1e-12, rng.uniform(0, 30, 40)]))
    risk, death, _ = curves(hazards, STARTS, times)
    assert min(np.diff(risk).min(), np.diff(death).min(), risk.min()) >= 0
    assert (risk + death).max() <= 1


def test_chances_average_to_the_truth_whatever_was_seen():
    rng, people = np.random.default_rng(0), 40_000
    onset, death = rng.exponential([[1 / 0.15], [1 / 0.1]], (2, people))
    onset[death < onset] = np.inf
    death = np.where(np.isfinite(onset), onset + rng.exponential(1 / 0.3, people), death)
    last_visit, closing = 2.0 * rng.integers(0, 3, people), 4.0
    found = 2 * np.ceil(onset / 2)
    ill = np.where((found <= last_visit) & (found < death), found, np.nan)
    well = np.fmin(np.fmin(last_visit, 2 * np.floor(death / 2)), ill - 2)
    outcomes = seen(well, ill, np.fmin(death, closing), death < closing)
    hazards = np.tile(np.array([0.15, 0.1, 0.3])[:, None], (people, 1, 4))
    events, exposure = completed(hazards, STARTS, outcomes, np.tile([0.0, 1, 5], (people, 1)))
    chances = events[:, 0].cumsum(axis=1)
    for group in (outcomes.died, ~outcomes.died & (well == 0), outcomes.seen_ill):
        truth = (onset[group, None] <= [1, 5]).mean(axis=0)
        assert chances[group].mean(axis=0) == pytest.approx(truth, abs=0.012)
    years_well = np.minimum(np.minimum(onset, death), 5).mean()
    assert exposure[:, 0].sum(axis=1).mean() == pytest.approx(years_well, abs=0.02)


def smooth_hazard(age, certif, male, edges):
    """SmoothHazard's fitted Weibull model of Paq1000, averaged within each bin after `age`."""
    shape = np.array([11.1234, 8.8227, 6.4400])[:, None]
    scale = np.array([0.01102198, 0.01074539, 0.01381270])[:, None]
    effects = np.column_stack([-0.4117 * certif - 0.2621 * male, 0.6712 * male, 0 * male])
    totals = (scale * (age[:, None, None] + edges)) ** shape * np.exp(effects)[..., None]
    return np.diff(totals) / np.diff(edges)


def test_smoothhazards_likelihood(reference_data):
    data, edges = pd.read_csv(reference_data / "paq1000.csv"), np.arange(0, 21, 0.02)
    entry = data["e"].to_numpy()
    hazards = smooth_hazard(entry, data["certif"].to_numpy(), data["gender"].to_numpy(), edges)
    ill = data["r"].where(data["dementia"] == 1)
    outcomes = seen(data["l"] - entry, ill - entry, data["t"] - entry, data["death"])
    assert log_likelihood(hazards, edges[:-1], outcomes)[0].sum() == pytest.approx(
        -3053.648, abs=0.05
    )


def test_smoothhazards_five_year_figures():
    edges, male = np.arange(0, 6, 0.05), np.array([0, 1, 0, 1])
    hazards = smooth_hazard(np.array([70, 70, 80, 80]), 0 * male, male, edges)
    risk, death, _ = curves(hazards, edges[:-1], np.array([5.0]))
    assert risk[:, 0] == pytest.approx([0.060, 0.045, 0.193, 0.140], abs=0.001)
    assert death[:, 0] == pytest.approx([0.064, 0.122, 0.152, 0.281], abs=0.001)
