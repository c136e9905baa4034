"""Simulated cohorts of any shape."""

import numpy as np
import pandas as pd

from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort


def shaped_visits(people, measures, seed, visits_a_visit=1):
    """Beyond the simulator's measures come noisy copies; each visit can become a run of them."""
    cohort = simulate_cohort(SimulatorSettings(people=people, seed=seed, snps=0))
    rng, names = np.random.default_rng(seed), cohort.measures
    visits = cohort.visits.drop(columns=list(names[measures:])).copy()
    copies = {
        f"marker_{n}": (visits[names[8 + n % 60]] * rng.normal(1, 0.05, len(visits))).round(3)
        for n in range(measures - len(names))
    }
    visits = visits.join(pd.DataFrame(copies)) if copies else visits
    visits = visits.loc[visits.index.repeat(visits_a_visit)]
    earlier = np.tile(np.linspace(0.25, 0, visits_a_visit + 1)[1:], len(cohort.visits))
    return visits.assign(age=(visits["age"] - earlier).round(4)).reset_index(drop=True)
