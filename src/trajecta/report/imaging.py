"""What MRI adds to cognition: one recipe, trained with the scans' measures and without them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from trajecta.arrays import Floats
from trajecta.cohort.measures import is_imaging
from trajecta.metrics.performance import Figures, Predictions, compare
from trajecta.metrics.resampling import sample_people
from trajecta.models.risk_curves.curves import at_horizon
from trajecta.training.cross_validation import trainer_for
from trajecta.training.failures import Failure, attempt
from trajecta.training.recipes import Recipe
from trajecta.training.study import Study

WITHOUT, WITH = "cognition", "cognition_and_mri"
MAX_TRAINING_PEOPLE = 5000


@dataclass(frozen=True)
class ImagingValue:
    family: str
    by_inputs: dict[str, Figures]  # WITHOUT and WITH, or nothing
    reason: str = ""  # why there is nothing


def imaging_value(study: Study, recipe: Recipe, on_test: bool, resamples: int) -> ImagingValue:
    """Judged on the test people or else, by cross-validation."""
    histories, train = study.cohort.histories, study.train
    cognition = tuple(name for name in histories.measures if not is_imaging(name))
    if len(cognition) in (0, len(histories.measures)):
        lacking = "measures besides MRI" if histories.measures and not cognition else "MRI measures"
        return ImagingValue(recipe.family, {}, f"This cohort has no {lacking}.")
    points = study.test if on_test else train
    if on_test:
        splits = [
            (study.fitted[-1], np.ones(len(train), dtype=bool), np.ones(len(points), dtype=bool))
        ]
    else:
        folds = zip(study.held_out, study.fitted, strict=False)
        splits = [(fold, ~held, held) for (repeat, held), fold in folds if repeat == 0]
    shape = len(points), len(points.classes)
    by_inputs: dict[str, Floats] = {name: np.empty(shape) for name in (WITHOUT, WITH)}
    for fold, seen, held in splits:
        which = np.flatnonzero(study.in_training)[seen]
        which = which[sample_people(train.take(seen), MAX_TRAINING_PEOPLE)]
        unscanned = replace(fold, preparation=fold.preparation.restricted_to(set(cognition)))
        for name, own in ((WITHOUT, unscanned), (WITH, fold)):
            trainer = trainer_for(study, recipe, own, which)
            outputs = attempt(partial(trainer.fit_and_predict, points.rows[held]))
            if isinstance(outputs, Failure):
                reason = f"The comparison could not be trained. {outputs.reason}"
                return ImagingValue(recipe.family, {}, reason)
            if outputs.ndim == 3 and study.edges is not None:
                outputs = at_horizon(outputs, study.edges[:-1], points.horizon)
            by_inputs[name][held] = outputs
    figures = compare(Predictions(points, by_inputs), resamples, references=(WITHOUT,))
    return ImagingValue(recipe.family, figures)
