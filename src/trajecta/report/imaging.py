"""What MRI adds to cognition: one recipe, trained with the scans' measures and without them."""

from dataclasses import dataclass, replace

import numpy as np

from trajecta.arrays import Floats
from trajecta.cohort.measures import is_imaging
from trajecta.errors import UserError
from trajecta.metrics.performance import Figures, Predictions, compare
from trajecta.metrics.resampling import sample_people
from trajecta.training.cross_validation import Trainer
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
    """Judged on the test people or else, in turn, on each half of the training people."""
    histories, train = study.cohort.histories, study.train
    cognition = tuple(name for name in histories.measures if not is_imaging(name))
    if len(cognition) in (0, len(histories.measures)):
        lacking = "MRI measures" if cognition else "measures besides MRI"
        return ImagingValue(recipe.family, {}, f"This cohort has no {lacking}.")
    points, half = study.test if on_test else train, study.folds[0] % 2 == 0
    splits = (
        [(train, np.ones(len(points), dtype=bool))]
        if on_test
        else [(train.take(~held), held) for held in (half, ~half)]
    )
    full = Trainer(recipe, histories, study.use_diagnosis, study.split.seed)
    trainers = {WITHOUT: replace(full, histories=histories.with_measures(cognition)), WITH: full}
    shape = len(points), len(points.classes)
    by_inputs: dict[str, Floats] = {name: np.empty(shape) for name in trainers}
    try:
        for seen, held in splits:
            sample = seen.take(sample_people(seen, MAX_TRAINING_PEOPLE))
            for name, trainer in trainers.items():
                by_inputs[name][held] = trainer.fit_and_predict(sample, points.rows[held])
    except UserError as error:
        return ImagingValue(recipe.family, {}, f"The comparison could not be trained. {error}")
    figures = compare(Predictions(points, by_inputs), resamples, references=(WITHOUT,))
    return ImagingValue(recipe.family, figures)
