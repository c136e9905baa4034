from dataclasses import replace

import numpy as np

from trajecta.features.imputation import NOISE, fit_loadings, imputed
from trajecta.inference.risk import RiskModel


def test_unknown_features_get_their_conditional_mean():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(1500, 5)) @ rng.normal(size=(5, 5)) / 2).astype(np.float32)
    covariance = features.T @ features / len(features) + NOISE * np.eye(5)
    unknown = rng.random((40, 5)) < 0.4
    found = imputed(np.where(unknown, 0, features[:40]), unknown, fit_loadings(features))
    for own, lacking, result in zip(features, unknown, found, strict=False):
        weights = np.linalg.solve(covariance[~lacking][:, ~lacking], own[~lacking])
        expected = np.where(lacking, covariance[:, ~lacking] @ weights, own)
        np.testing.assert_allclose(result, expected, atol=1e-3)


def test_one_score_alone_ranks_people_as_far_apart_as_their_whole_record_does(risk_bundle, cohort):
    model, histories = RiskModel(risk_bundle), cohort.histories
    column = histories.measures.index("adas13")
    points = np.flatnonzero((cohort.stage == 1) & ~np.isnan(histories.values[:, column]))
    values = np.full_like(histories.values, np.nan)
    values[:, column] = histories.values[:, column]
    whole, alone = (
        model.probabilities(own, points)[:, 1]
        for own in (histories, replace(histories, values=values))
    )
    assert 0.75 < np.polyfit(alone, whole, 1)[0] < 1.25
