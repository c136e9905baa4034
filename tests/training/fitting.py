"""Training inside the test's own process, which spares starting workers."""

from joblib import parallel_config

from trajecta.training.cross_validation import train_candidates
from trajecta.training.recipes import Recipe


def train(study, family, **settings):
    with parallel_config(backend="sequential"):
        return train_candidates([study], Recipe.parse(family, settings))[study.name]
