"""Cohorts for forecasts, and forecasters fitted to some of their people."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tests.real_cohorts import pbcseq
from trajecta.cohort.table import Cohort
from trajecta.inference.forecast import ForecastModel
from trajecta.metrics.forecasts import LaterVisits
from trajecta.training.forecasting import fit_forecaster
from trajecta.training.study import SplitSettings

EVERYONE = SplitSettings(test_fraction=0)
LEVEL_SD, SLOPE, SLOPE_SD, NOISE_SD = 4.0, -1.0, 0.8, 1.5


def straight_lines(people, visits=6, seed=0, years=8.0):
    """`marker` follows a line of the person's own, with normal noise."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.uniform(0, years, (people, visits)), axis=1)
    level, slope = rng.normal([50, SLOPE], [LEVEL_SD, SLOPE_SD], (people, 2)).T[:, :, None]
    columns = {
        "subject": np.char.add(f"{seed}-", np.arange(people).astype(str)).repeat(visits),
        "age": 70 + time.ravel(),
        "marker": (level + slope * time + rng.normal(0, NOISE_SD, time.shape)).ravel(),
    }
    return Cohort(pd.DataFrame(columns), "lines")


def laboratory_values():
    """pbcseq in the laboratory's units, and not as logarithms."""
    visits = pbcseq()
    for name in visits.filter(regex="^log_"):
        visits[name.removeprefix("log_")] = np.exp(visits.pop(name))
    return Cohort(visits, "pbcseq")


def of_people(cohort, chosen):
    visits = cohort.visits[chosen[cohort.histories.person]].reset_index(drop=True)
    return replace(cohort, visits=visits, genotypes=None)


def fitted(cohort):
    return ForecastModel(fit_forecaster(cohort, EVERYONE))


def cross_validated(cohort, level=0.8):
    """Every pair, forecast without its fold of `ID` mod 5, with rows and people as in `cohort`."""
    histories, parts = cohort.histories, []
    fold = histories.subjects.astype(int) % 5
    for k in range(5):
        model, held = fitted(of_people(cohort, fold != k)), np.flatnonzero(fold == k)
        found = LaterVisits.of(model, histories.up_to(histories.latest[held]), level)
        rows = np.flatnonzero(fold[histories.person] == k)
        parts.append(vars(found) | {"earlier": rows[found.earlier], "person": held[found.person]})
    arrays = {name: np.concatenate([own[name] for own in parts]) for name in list(parts[0])[1:]}
    return LaterVisits(found.measures, **arrays)


def has_fallen(histories, pairs, measure="mmse", points=4):
    """Whether the latest value is that far below the person's highest so far."""
    values = pd.Series(histories.with_measures((measure,)).values[:, 0]).groupby(histories.person)
    highest = values.cummax().groupby(histories.person).ffill()
    return (highest - values.ffill()).to_numpy()[pairs.earlier] >= points
