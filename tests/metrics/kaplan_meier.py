"""Inverse-probability-of-censoring weights, with which peers report their accuracy."""

import numpy as np
from sklearn.metrics import roc_auc_score


def censoring_weights(time, censored, horizon):
    """1 / G(min(time, horizon)-) where the state at the horizon is known, and 0 where it is not.

    G is the reverse Kaplan-Meier estimate of still being followed, which assumes that leaving the
    study is independent of the outcome. At a tie, events come before censoring. Follow-up that ends
    exactly at the horizon has reached it.
    """
    times, position = np.unique(np.minimum(time, horizon), return_inverse=True)
    lost = censored & (time < horizon)
    lost_at = np.bincount(position, weights=lost, minlength=len(times))
    followed_beyond = len(time) - np.cumsum(np.bincount(position, minlength=len(times)))
    staying = 1 - lost_at / np.maximum(followed_beyond + lost_at, 1)
    followed_before = np.cumprod(np.concatenate([[1.0], staying[:-1]]))
    return np.where(lost, 0.0, 1 / followed_before[position])


def weighted_scores(risk, outcomes, horizon):
    """AUC and Brier score as the peers are scored. Onsets are exact, and no death competes."""
    time = np.where(outcomes.seen_ill, outcomes.ill, outcomes.well)
    weights = censoring_weights(time, ~outcomes.seen_ill, horizon)
    is_case = outcomes.ill <= horizon
    brier = np.average((risk - is_case) ** 2, weights=weights)
    return roc_auc_score(is_case, risk, sample_weight=weights), brier
