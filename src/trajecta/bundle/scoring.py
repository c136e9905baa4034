"""A whole file's predictions, as the table that `trajecta predict` writes."""

import numpy as np
import pandas as pd
from tqdm import tqdm

from trajecta.bundle.explanation import strongest_effects
from trajecta.bundle.risk import RiskModel
from trajecta.cohort.table import Cohort

EXPLAINED_AT_ONCE = 64


def score_cohort(model: RiskModel, cohort: Cohort) -> pd.DataFrame:
    histories, manifest = cohort.histories, model.bundle.manifest
    probabilities, flags = model.predict(histories)
    by_diagnosis = {}
    if len(model.classes) > 2:
        columns = zip(model.classes, probabilities.T, strict=True)
        by_diagnosis = {f"p_{name.lower()}": column for name, column in columns}
    return pd.DataFrame(
        {
            "subject": histories.subjects,
            "age": histories.age[histories.latest],
            model.result_name: probabilities[:, -1],
            **by_diagnosis,
            "horizon_years": model.horizon_years,
            "model": manifest.name,
            "version": manifest.version or model.bundle.digest[:12],
            "simulated": manifest.simulated,
            "flags": ["; ".join(own) for own in flags],
        }
    )


def explain_cohort(model: RiskModel, cohort: Cohort, count: int) -> pd.DataFrame:
    """`measure_1`, `change_1` and so on for each person; empty where fewer moved the risk."""
    histories = cohort.histories
    names = np.full((len(histories.subjects), min(count, len(model.measures))), None)
    changes, latest = names.copy(), histories.latest
    starts = range(0, len(latest), EXPLAINED_AT_ONCE)
    for start in tqdm(starts, desc="explaining", disable=None, leave=False):
        batch = histories.up_to(latest[start : start + EXPLAINED_AT_ONCE])
        for person, effects in enumerate(strongest_effects(model, batch, count), start):
            for rank, effect in enumerate(effects):
                names[person, rank], changes[person, rank] = effect.measure, effect.change
    columns = {}
    for rank in range(names.shape[1]):
        columns[f"measure_{rank + 1}"] = pd.array(names[:, rank], dtype="string")
        columns[f"change_{rank + 1}"] = pd.array(changes[:, rank], dtype="Float64")
    return pd.DataFrame(columns)
