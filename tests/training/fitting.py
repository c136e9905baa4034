"""Training inside the test's own process, which spares starting workers."""

import numpy as np
from joblib import parallel_config

from trajecta.errors import UserError
from trajecta.training.cross_validation import _manifest, train_candidates, trainer_for
from trajecta.training.failures import Failure
from trajecta.training.recipes import Recipe


def train(study, family, **settings):
    with parallel_config(backend="sequential"):
        candidate = train_candidates([study], Recipe.parse(family, settings))[study.name]
    if isinstance(candidate, Failure):
        raise UserError(candidate.reason)
    return candidate


def final_trainer(study, recipe):
    return trainer_for(study, recipe, study.fitted[-1], np.flatnonzero(study.in_training))


def training_set(study):
    """What a family is given for all the training people."""
    trainer = final_trainer(study, None)
    return trainer.fold.training_set(trainer.histories, trainer.points, trainer.edges)


def bundle_without_head(study, name, **settings):
    """One fit, for tests of a family's graph."""
    recipe = Recipe.parse(name, settings)
    return final_trainer(study, recipe).fit_and_export(study.points.rows, _manifest(study, recipe))
