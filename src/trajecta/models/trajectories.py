"""Choosing the measures whose trajectories an ensemble reads."""

from typing import Literal

import numpy as np
from pydantic import Field

from trajecta.cohort.measures import is_imaging
from trajecta.errors import unknown_name
from trajecta.features.mixed_model import Engine, MixedModel, TrajectoryFit
from trajecta.features.scaling import moments, standardised
from trajecta.features.trajectory import TrajectoryEncoder
from trajecta.models.contract import TrainingSet
from trajecta.options import Options

SCREENING_POINTS = 5000


class TrajectorySettings(Options):
    engine: Engine = "numba"
    degree: Literal[1, 2] | dict[str, Literal[1, 2]] = 1  # by measure, 1 for any not named
    measures: tuple[str, ...] | None = Field(default=None, min_length=1)  # None: the strongest
    max_measures: int = Field(default=16, ge=1)


def fit_encoder(
    training: TrainingSet, settings: TrajectorySettings, extended: bool, seed: int
) -> TrajectoryEncoder:
    histories, degree = training.histories, settings.degree
    measures = settings.measures or histories.measures
    degrees = degree if isinstance(degree, dict) else dict.fromkeys(measures, degree)
    for name in (*measures, *degrees):
        if name not in histories.measures:
            raise unknown_name("measure", name, histories.measures)
    model = MixedModel(histories.age, histories.offsets, settings.engine)
    shared = training.trajectories if settings.engine == "numba" else {}

    def fit(name: str, degree: int) -> TrajectoryFit:
        if degree == 1 and name in shared:
            return shared[name]
        return model.fit(histories.values[:, histories.measures.index(name)], degree)

    fits = {name: fit(name, degrees.get(name, 1)) for name in measures}
    sample = training.labelled().at_most(SCREENING_POINTS, seed)
    if settings.measures is None and len(fits) > settings.max_measures:
        fits = _strongest(fits, sample, settings.max_measures, extended)
    return TrajectoryEncoder.fit(fits, sample.histories, sample.points, extended)


def _strongest(
    fits: dict[str, TrajectoryFit], sample: TrainingSet, count: int, extended: bool
) -> dict[str, TrajectoryFit]:
    """The measures that have a feature most correlated with the outcome.

    Half the places go first to tests. Regions far outnumber them and repeat one another, and a
    person who has had no scan still needs a risk.
    """
    encoder = TrajectoryEncoder.fit(fits, *sample.histories.around(sample.points[:1]), extended)
    outcome = sample.weights * (
        sample.severity - np.average(sample.severity, weights=sample.weights)
    )
    correlations = [
        np.abs(outcome @ standardised(feature, *moments(feature)))
        for feature in encoder.by_measure(sample.histories, sample.points)
    ]
    ranked = [encoder.measures[c] for c in np.argsort(-np.max(correlations, axis=0), kind="stable")]
    tests = [name for name in ranked if not is_imaging(name)][: count // 2]
    chosen = list(dict.fromkeys(tests + ranked))[:count]
    return {name: fit for name, fit in fits.items() if name in chosen}
