"""A whole file's predictions, as the table that `trajecta predict` writes."""

from functools import partial

import numpy as np
import pandas as pd
from tqdm import tqdm

from trajecta.arrays import Floats
from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import Histories
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.explanation import strongest_effects
from trajecta.inference.risk import BATCH, RiskModel
from trajecta.parallel import run_jobs

EXPLAINED_AT_ONCE = 64
PEOPLE_PER_JOB = 32 * BATCH
MAX_IN_PROCESS = 100_000  # people; fewer are scored before workers would have started


def score_cohort(model: RiskModel, cohort: Cohort) -> pd.DataFrame:
    histories, manifest = cohort.histories, model.bundle.manifest
    probabilities, flags = _predict(model, histories)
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
    columns: dict[str, object] = {}
    for rank in range(names.shape[1]):
        columns[f"measure_{rank + 1}"] = pd.array(names[:, rank], dtype="string")
        columns[f"change_{rank + 1}"] = pd.array(changes[:, rank], dtype="Float64")
    return pd.DataFrame(columns)


def _predict(model: RiskModel, histories: Histories) -> tuple[Floats, list[list[str]]]:
    latest = histories.latest
    if len(latest) <= MAX_IN_PROCESS:
        return model.predict(histories)
    read = histories.with_measures(tuple(n for n in model.measures if n in histories.measures))
    starts = range(0, len(latest), PEOPLE_PER_JOB)
    jobs = [read.up_to(latest[start : start + PEOPLE_PER_JOB]) for start in starts]
    try:
        parts = run_jobs(partial(_predict_part, model.bundle), jobs, "Scoring")
    except UserError:
        model.screen(histories)  # a refusal describes the whole file, not one job's part
        raise
    return np.concatenate([part for part, _ in parts]), [own for _, flags in parts for own in flags]


def _predict_part(bundle: Bundle, histories: Histories) -> tuple[Floats, list[list[str]]]:
    return RiskModel(bundle).predict(histories)
