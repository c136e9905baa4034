import numpy as np

from trajecta.models.risk_curves.intervals import RateIntervals, rate_limits


def test_they_cover_a_true_rate_that_bends_where_the_model_does_not():
    covered, given = [], np.array([0.04, 0.08, 0.15, 0.3, 0.45])

    def true_rate(risk):
        return 0.03 + 0.4 / (1 + np.exp(-15 * (risk - 0.2)))

    for seed in range(20):
        rng = np.random.default_rng(seed)
        risks = 1 / (1 + np.exp(-rng.normal(-1.8, 1, (5000, 1))))
        converted = 1.0 * (rng.random(risks.shape) < true_rate(risks))
        fitted = RateIntervals.fit(np.ones(1), risks, converted, np.ones(5000), np.arange(5000))
        low, high = rate_limits(given[:, None], fitted.margins)[:, 0].T
        covered.append((low <= true_rate(given)) & (true_rate(given) <= high))
    assert np.mean(covered) > 0.9
