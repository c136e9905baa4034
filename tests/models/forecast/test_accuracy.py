from dataclasses import replace

import numpy as np
import pytest

from tests.models.forecast import cohorts
from tests.models.forecast.cohorts import cross_validated, fitted, has_fallen, straight_lines
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.inference.forecast import ForecastModel
from trajecta.metrics.forecasts import LaterVisits
from trajecta.reading import read_file

LEASPY = {"mmse": 2.51, "ist": 3.80, "bvrt": 1.61}  # its errors in the same folds


@pytest.fixture(scope="module")
def lines():
    return fitted(straight_lines(600))


@pytest.fixture(scope="module")
def strangers():
    return simulate_cohort(SimulatorSettings(people=600, seed=7, snps=0)).histories


def test_on_straight_lines_it_gives_the_true_conditional_distribution(lines):
    histories = straight_lines(300, visits=3, seed=1, years=4).histories
    time, values = (histories.age - 70).reshape(-1, 3), histories.values.reshape(-1, 3)
    times = np.column_stack([time, time[:, -1] + 2])
    covariance = cohorts.LEVEL_SD**2 + cohorts.SLOPE_SD**2 * times[:, :, None] * times[:, None]
    covariance += cohorts.NOISE_SD**2 * np.eye(4)
    weights = np.linalg.solve(covariance[:, :3, :3], covariance[:, :3, 3:])[..., 0]
    mean = 50 + cohorts.SLOPE * times
    median = mean[:, 3] + (weights * (values - mean[:, :3])).sum(axis=1)
    sd = np.sqrt(covariance[:, 3, 3] - (weights * covariance[:, :3, 3]).sum(axis=1))

    found = lines.forecast(histories, [2])
    assert np.abs((found.value.ravel() - median) / sd).mean() < 0.12
    assert np.mean((found.high - found.low).ravel() / sd) == pytest.approx(2 * 1.2816, rel=0.1)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_intervals_hold_for_new_people_at_each_time_ahead(lines, level):
    pairs = LaterVisits.of(lines, straight_lines(1200, seed=2).histories, level)
    for start, end in ((0, 1), (1, 3), (3, 8)):
        errors = pairs.errors("marker", (pairs.years > start) & (pairs.years <= end))
        assert errors.coverage == pytest.approx(level, abs=0.04)


def test_intervals_hold_where_the_measure_was_last_taken_years_ago(lines):
    whole = straight_lines(1200, seed=2).histories
    is_first = np.diff(whole.person, prepend=-1)[:, None] > 0
    pairs = LaterVisits.of(lines, whole)
    late = whole.age[pairs.earlier] - whole.age[whole.offsets[pairs.person]] > 3
    old = replace(whole, values=np.where(is_first, whole.values, np.nan))
    found = lines.quantiles(old, pairs.earlier[late], pairs.years[late, None], ["marker"], 0.8)
    _, low, high = found[:, :, 0]
    assert 0.68 < ((low <= pairs.recorded[late]) & (pairs.recorded[late] <= high)).mean() < 0.92


def test_it_beats_the_last_value_on_simulated_scores_and_volumes(forecaster, strangers):
    pairs = LaterVisits.of(ForecastModel(forecaster), strangers)
    errors = {name: pairs.errors(name) for name in pairs.measures}
    assert {own.verdict for own in errors.values()} == {"better"}
    assert errors["hippocampus"].error < 0.7 * errors["hippocampus"].carried_error
    assert all(0.72 < own.coverage < 0.88 for own in errors.values())


def test_intervals_hold_where_a_clinic_sends_only_one_measure(forecaster, strangers):
    model, only = ForecastModel(forecaster), strangers.with_measures(("mmse",))
    sent = LaterVisits.of(model, replace(only, covariates=only.covariates * np.nan))
    assert sent.errors("mmse").verdict == "better"
    assert 0.75 < sent.errors("mmse").coverage < 0.92
    # The others are inferred from it, and far less surely.
    whole = LaterVisits.of(model, strangers)
    inferred = replace(sent, carried=whole.carried, recorded=whole.recorded)
    coverage = [inferred.errors(name).coverage for name in model.measures if name != "mmse"]
    assert 0.7 < np.median(coverage) < 0.92


def test_a_fall_in_the_only_score_that_was_sent_is_not_taken_for_noise(strangers):
    cohort = simulate_cohort(SimulatorSettings(seed=1, snps=0))
    model = fitted(replace(cohort, visits=cohort.visits.drop(columns=[*cohort.measures[7:]])))
    only = strangers.with_measures(("mmse",))
    sent = LaterVisits.of(model, replace(only, covariates=only.covariates * np.nan))
    fallen = sent.errors("mmse", has_fallen(strangers, sent))
    assert fallen.error < fallen.carried_error


def test_it_beats_the_last_value_on_real_laboratory_values():
    pairs = cross_validated(cohorts.laboratory_values())
    for errors in map(pairs.errors, pairs.measures):
        assert errors.error < errors.carried_error
        assert 0.75 < errors.coverage < 0.88


def test_paquid(reference_data):
    cohort = read_file(reference_data / "paquid.csv")
    pairs = cross_validated(cohort)
    errors = {name: pairs.errors(name) for name in LEASPY}
    carried = [own.carried_error for own in errors.values()]
    assert carried == pytest.approx([2.70, 4.96, 1.90], abs=0.006)  # so the pairs are the same
    assert errors["mmse"].error < 0.97 * LEASPY["mmse"]
    assert errors["bvrt"].error < 0.97 * LEASPY["bvrt"]
    assert errors["ist"].error < LEASPY["ist"]
    assert all(0.75 < own.coverage < 0.88 for own in errors.values())
    fallen = pairs.errors("mmse", has_fallen(cohort.histories, pairs))
    assert fallen.error < 0.95 * fallen.carried_error
