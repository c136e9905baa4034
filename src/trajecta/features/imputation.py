"""The features of measures that a person never had, estimated from the features that they have.

A model shares the weight of one sign of illness among all the measures that show it. With the
cohort's mean in place of the missing ones, someone who brings one poor score would look healthy.
"""

import numpy as np

from trajecta.arrays import Floats, Mask

MAX_COMPONENTS = 40
MAX_ROWS = 2000
NOISE = 0.05  # added to each feature's variance, which steadies estimates from related features


def fit_loadings(features: Floats) -> Floats:
    """(features, components) the principal components of standardised features, as in
    probabilistic PCA, in units of the noise that they leave."""
    from sklearn.utils.extmath import randomized_svd

    sample = features[:: len(features) // MAX_ROWS + 1]
    # With as many components as rows, the loadings would describe single people.
    if not (count := min(MAX_COMPONENTS, len(sample) // 10)):
        return np.empty(0)
    _, lengths, directions = randomized_svd(sample, count, n_iter=1, random_state=0)
    variances = lengths**2 / len(sample)
    noise = NOISE + np.square(sample).mean() - variances.sum() / sample.shape[1]
    loadings: Floats = directions.T * np.sqrt(variances / noise)
    return loadings


def imputed(features: Floats, unknown: Mask, loadings: Floats) -> Floats:
    """`features`, changed in place to hold their expected values where they are `unknown`."""
    rows = np.flatnonzero(unknown.any(axis=1))
    if not len(rows) or not loadings.size:
        return features
    alike: dict[bytes, list[int]] = {}
    for row in rows.tolist():
        alike.setdefault(unknown[row].tobytes(), []).append(row)
    loadings = loadings.astype(np.float64)
    for group in alike.values():
        lacking = unknown[group[0]]
        known = loadings[~lacking]
        evidence = features[group][:, ~lacking] @ known
        components = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), evidence.T)
        features[np.ix_(np.array(group), np.flatnonzero(lacking))] = (
            loadings[lacking] @ components
        ).T
    return features
