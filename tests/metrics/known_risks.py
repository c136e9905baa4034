"""A cohort whose true risks and uncensored outcomes are known."""

import numpy as np
import pandas as pd

from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, prediction_points
from trajecta.metrics.performance import Predictions
from trajecta.models.risk_curves.completion import Completion, last_assessed

HORIZON = 3


def known_risks(people, seed):
    """Predictions `true` and `last_visit` (a noisy copy), and each point's uncensored outcome.

    The chances are filled in by the true hazards.
    """
    rng = np.random.default_rng(seed)
    frailty = rng.standard_normal(people)
    converting, dying = 0.09 * np.exp(frailty), 0.08 * np.exp(0.5 * frailty)
    conversion, death = rng.exponential(1 / converting), rng.exponential(1 / dying)
    leaving = rng.exponential(1 / 0.15, people)
    end = np.min([conversion, death, leaving], axis=0)
    person, year = np.nonzero(np.arange(3) < end[:, None])
    visits = {
        "subject": person,
        "age": 70.0 + year,
        "event_age": 70 + np.where(end == conversion, end, np.nan)[person],
        "death_age": 70 + np.where(end == death, end, np.nan)[person],
        "followup_age": 70 + end[person],
        "alive_age": 70 + end[person],
    }
    cohort = Cohort(pd.DataFrame(visits), "known risks")
    points = prediction_points(cohort, Task(horizon_years=HORIZON))
    hazards = np.stack([converting, dying, dying], axis=1)[:, :, None]
    last, owner = last_assessed(points.person, points.outcomes)
    known = hazards[points.person[last]], points.outcomes.take(last), owner, points.outcomes.age
    points = Completion(np.zeros(1), *known).applied_to(points)
    either = converting + dying
    risk = converting / either * (1 - np.exp(-either * HORIZON))
    noisy = 1 / (1 + (1 / risk - 1) * np.exp(rng.standard_normal(people)))
    by_model = {
        name: np.column_stack([1 - values, values])[person[points.rows]]
        for name, values in {"true": risk, "last_visit": noisy}.items()
    }
    converts = (conversion < death)[person] & (conversion[person] <= year + HORIZON)
    return Predictions(points, by_model), converts[points.rows]
