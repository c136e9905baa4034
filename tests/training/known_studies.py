"""Studies whose true onsets are known, made without any of the product's code.

A hidden ability drifts down at each person's own pace, and two noisy scores show it. Onset and
death are drawn in steps of a week from hazards that follow the ability.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trajecta.cohort.table import Cohort

STEP, LIFE_YEARS = 1 / 52, 18


@dataclass(frozen=True)
class Design:
    gap: float = 1  # years between visits
    low_scorers_leave: bool = False
    death_rate: float = 0  # a year, on average while well
    alive_age: bool = False
    bent: bool = False  # hazards that are not log-linear
    years: float = 10
    hazard_ratio: float = 1  # multiplies everyone's hazard of onset
    changes_at: float = 0  # from this many years after their entry
    score_shift: float = 0  # both tests read this many of their standard deviations higher


LEAVING = Design(low_scorers_leave=True, death_rate=0.04)
DESIGNS = {
    "yearly visits": Design(),
    "visits every two years": Design(gap=2),
    "low scorers leave, and 4% a year die": LEAVING,
    "the same, with alive_age": replace(LEAVING, alive_age=True),
    "the same, with hazards that are not log-linear": replace(LEAVING, bent=True),
}


def known_study(design, people, seed):
    """The cohort, and each person's true onset age (infinite if they never convert while alive)."""
    rng = np.random.default_rng(seed)
    entry, male = rng.uniform(65, 85, people), rng.random(people) < 0.45
    level, pace = rng.normal(0, 1, people), -0.08 * np.exp(rng.normal(0, 0.6, people))
    onset, death = np.full((2, people), np.inf)
    for time in np.arange(STEP / 2, LIFE_YEARS, STEP):
        ability, older = level + pace * time, (entry + time - 78) / 10
        logs = -0.8 * ability + 0.5 * older - 0.3
        if design.bent:  # nothing until ability is poor, then a steep rise that levels off
            logs = 2.6 / (1 + np.exp(3 * (ability + 0.7))) + 0.7 * np.abs(older) - 1.2
        logs += np.log(design.hazard_ratio) * (time > design.changes_at)
        is_ill = onset < time
        dying = design.death_rate * np.exp(0.7 * older + 0.4 * (male - 0.45) + 0.9 * is_ill)
        draws = rng.random((2, people)) / STEP
        death[np.isinf(death) & (draws[0] < dying)] = time
        onset[~is_ill & np.isinf(death) & (draws[1] < 0.05 * np.exp(logs))] = time

    planned = np.arange(0, design.years + 0.1, design.gap)
    times = planned + rng.normal(0.02, 0.04, (people, len(planned))) * (planned > 0)
    ability = level[:, None] + pace[:, None] * times
    scores = [ability + rng.normal(0, sd, times.shape) for sd in (0.5, 0.7)]
    leaving = 0.04 + design.low_scorers_leave * 0.4 / (1 + np.exp(2.5 * (scores[0] + 1)))
    leaves = rng.random(times.shape) < 1 - (1 - leaving) ** design.gap
    closing = rng.uniform(4, design.years + 3, people).clip(max=design.years + 0.3)
    seen = (leaves.cumsum(axis=1) - leaves == 0) & (times < np.fmin(death, closing)[:, None])
    person = np.nonzero(seen)[0]
    scores = [score + design.score_shift * score[seen].std() for score in scores]
    columns = {
        "subject": np.char.add(f"s{seed}-", person.astype(str)),
        "age": (entry[:, None] + times)[seen],
        "diagnosis": np.where(times >= onset[:, None], "Dementia", "CN")[seen],
        "sex": np.where(male, "M", "F")[person],
        "recall": np.round(20 + 4 * scores[0][seen], 1),
        "fluency": np.round(30 + 5 * scores[1][seen], 1),
    }
    if design.death_rate:  # from a register, so for those who left as well
        columns["death_age"] = np.where(death <= closing, entry + death, np.nan)[person]
    if design.alive_age:
        columns["alive_age"] = np.where(death > closing, entry + closing, np.nan)[person]
    return Cohort(pd.DataFrame(columns), "known", simulated=True), entry + onset


def converted(cohort, points, onset_age, years):
    """(points, years) whether each truly converted by then."""
    wait = onset_age[points.person] - cohort.histories.age[points.rows]
    return wait[:, None] <= np.asarray(years)
