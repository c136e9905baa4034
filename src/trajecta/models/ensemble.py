"""The default model: the mean of four classifiers on trajectory features.

None of the four can give back a training row, as nearest neighbours or a kernel SVM would.
"""

from pydantic import Field
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline

from trajecta.models.contract import Trained, TrainingSet
from trajecta.models.members import INNER_FOLDS, SoftVote, best_ridge_strength, logistic
from trajecta.models.trajectories import TrajectorySettings, fit_encoder
from trajecta.models.trees import fit_trees


class Settings(TrajectorySettings):
    trees: int = Field(100, ge=1)
    smallest_leaf: int = Field(20, ge=10)  # in points; a smaller leaf would describe one person
    kernel_features: int = Field(200, ge=1)
    max_points: int = Field(50_000, ge=200)


def fit(training: TrainingSet, settings: Settings, seed: int) -> Trained:
    encoder = fit_encoder(training, settings, extended=True, seed=seed)
    training = training.labelled().at_most(settings.max_points, seed)
    features = encoder.encode(training.histories, training.points)["features"]
    rows = training.by_outcome(seed)
    repeated = features[training.points.searchsorted(rows.points)]
    examples = repeated, rows.labels, rows.weights
    linear = logistic(best_ridge_strength(*examples, rows.folds(INNER_FOLDS, seed))).fit(*examples)
    trees = fit_trees(features, training, linear, settings.trees, settings.smallest_leaf, seed)
    kernel = RBFSampler(
        gamma=0.25 / features.shape[1], n_components=settings.kernel_features, random_state=seed
    )
    smooth = logistic(3).fit(kernel.fit_transform(repeated), rows.labels, rows.weights)
    return SoftVote(encoder, [linear, *trees, make_pipeline(kernel, smooth)])
