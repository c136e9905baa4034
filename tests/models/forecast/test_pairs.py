from itertools import combinations

import numpy as np

from tests.models.forecast.cohorts import straight_lines
from trajecta.models.forecast.pairs import MAX_LATER_VISITS, visit_pairs
from trajecta.models.forecast.regression import Design


def test_short_histories_give_every_pair_once():
    earlier, later = visit_pairs(straight_lines(3, 5).histories, 1000, np.random.default_rng(0))
    expected = [pair for first in (0, 5, 10) for pair in combinations(range(first, first + 5), 2)]
    assert list(zip(earlier, later, strict=True)) == expected


def test_long_histories_give_pairs_in_step_with_their_length_near_and_far():
    histories = straight_lines(2, 500).histories
    earlier, later = visit_pairs(histories, 10**6, np.random.default_rng(0))
    assert len(earlier) <= MAX_LATER_VISITS * len(histories.age)
    assert (histories.person[earlier] == histories.person[later]).all()
    assert (later - earlier).min() == 1
    assert (later - earlier).max() > 450


def test_held_out_predictions_are_those_of_a_fit_without_the_fold():
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    columns, target, weights = rng.normal(size=(4, 60)), rng.normal(size=60), rng.random(60)
    weights /= weights.mean()
    design = Design(columns, np.array([0, 20, 20, 60]), np.full(4, 3.0), np.zeros(60, dtype=bool))
    fit = design.ridge(target, weights)
    rest = Ridge(3.0, fit_intercept=False).fit(columns.T[20:], target[20:], weights[20:])
    np.testing.assert_allclose(fit.held_out[:20], rest.predict(columns.T[:20]), atol=1e-5)
    whole = Ridge(3.0, fit_intercept=False).fit(columns.T, target, weights)
    np.testing.assert_allclose(fit.coefficients, whole.coef_, atol=1e-5)
