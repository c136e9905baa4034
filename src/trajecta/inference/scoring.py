"""A whole file's predictions, as the table that `trajecta predict` writes."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from tqdm import tqdm

from trajecta.arrays import Ints
from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import Histories
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.features.ranges import input_table
from trajecta.inference.batches import BATCH
from trajecta.inference.explanation import driver_names, strongest_effects
from trajecta.inference.prediction_log import PredictionLog
from trajecta.inference.risk import Predictions, RiskModel
from trajecta.parallel import SCHEDULER_VARIABLE, run_jobs
from trajecta.threads import thread_count

if TYPE_CHECKING:
    from trajecta.reading.parts import Parts

EXPLAINED_AT_ONCE = 64
PEOPLE_PER_JOB = 32 * BATCH
CLUSTER_PARTS = 16  # scored at once on a cluster, whose size is not known here
MAX_IN_PROCESS = 100_000  # people; fewer are scored before workers would have started


def score_cohort(
    model: RiskModel, cohort: Cohort, years: Sequence[float] = (), every_visit: bool = False
) -> pd.DataFrame:
    """`RiskModel.predict` as a table: one row a person, at their latest visit, or one a visit."""
    parts = _predict(model, cohort.histories, years, every_visit)
    return _table(model, cohort.histories, parts, every_visit)


def score_parts(
    model: RiskModel, cohorts: "Parts", years: Sequence[float] = (), every_visit: bool = False
) -> Iterator[tuple[Cohort, pd.DataFrame]]:
    """Each part of a large file with its `score_cohort`, holding one part for each worker.

    Impossible input in any part is refused before the first is scored.
    """
    if len(cohorts) == 1:
        yield from ((cohort, score_cohort(model, cohort, years, every_visit)) for cohort in cohorts)
        return
    inputs = (model.numeric_inputs(cohort.histories) for cohort in cohorts)
    model.ranges.require_possible((input_table(own), own) for own in inputs)
    workers = CLUSTER_PARTS if os.environ.get(SCHEDULER_VARIABLE) else thread_count()
    waiting, work = iter(cohorts), partial(_predict_part, model.bundle, years, every_visit)
    while group := list(islice(waiting, workers)):
        results = run_jobs(work, [cohort.histories for cohort in group], "Scoring")
        for cohort, result in zip(group, results, strict=True):
            yield cohort, _table(model, cohort.histories, [result], every_visit)
        del group, results


def _table(
    model: RiskModel, histories: Histories, parts: list[Predictions], every_visit: bool
) -> pd.DataFrame:
    rows, manifest = _rows(histories, every_visit), model.bundle.manifest
    return pd.DataFrame(
        {
            "subject": histories.subjects[histories.person[rows]],
            "age": histories.age[rows],
            **{
                name: np.concatenate([part.columns[name] for part in parts])
                for name in parts[0].columns
            },
            "horizon_years": model.horizon_years,
            "model": manifest.name,
            "version": manifest.version or model.bundle.digest[:12],
            "simulated": manifest.simulated,
            "flags": ["; ".join(own) for part in parts for own in part.flags],
        }
    )


def scored_histories(cohort: Cohort, every_visit: bool, size: int) -> Iterator[Histories]:
    """What each row of `score_cohort` was predicted from, `size` rows at a time."""
    rows = _rows(cohort.histories, every_visit)
    return (cohort.histories.up_to(rows[at : at + size]) for at in range(0, len(rows), size))


def log_cohort(
    log: PredictionLog, model: RiskModel, cohort: Cohort, every_visit: bool
) -> list[str]:
    """Log a prediction for each row of `score_cohort`, and return their ids."""
    batches = scored_histories(cohort, every_visit, 4 * BATCH)
    return [name for batch in batches for name in log.record(model.bundle, batch)]


def explain_cohort(
    model: RiskModel, cohort: Cohort, count: int, every_visit: bool = False
) -> pd.DataFrame:
    """`measure_1`, `change_1` and so on for each row; empty where fewer moved the risk."""
    rows = len(_rows(cohort.histories, every_visit))
    names = np.full((rows, min(count, len(driver_names(model)))), None)
    changes, parts = names.copy(), scored_histories(cohort, every_visit, EXPLAINED_AT_ONCE)
    starts = tqdm(range(0, rows, EXPLAINED_AT_ONCE), desc="explaining", disable=None, leave=False)
    for start, batch in zip(starts, parts, strict=True):
        for row, effects in enumerate(strongest_effects(model, batch, count), start):
            for rank, effect in enumerate(effects):
                names[row, rank], changes[row, rank] = effect.measure, effect.change
    columns: dict[str, object] = {}
    for rank in range(names.shape[1]):
        columns[f"measure_{rank + 1}"] = pd.array(names[:, rank], dtype="string")
        columns[f"change_{rank + 1}"] = pd.array(changes[:, rank], dtype="Float64")
    return pd.DataFrame(columns)


def _rows(histories: Histories, every_visit: bool) -> Ints:
    return np.arange(len(histories.age)) if every_visit else histories.latest


def _predict(
    model: RiskModel, histories: Histories, years: Sequence[float], every_visit: bool
) -> list[Predictions]:
    latest = histories.latest
    if len(latest) <= MAX_IN_PROCESS:
        return [model.predict(histories, years, _rows(histories, every_visit))]
    read = histories.with_measures(tuple(n for n in model.measures if n in histories.measures))
    starts = range(0, len(latest), PEOPLE_PER_JOB)
    jobs = [read.up_to(latest[start : start + PEOPLE_PER_JOB]) for start in starts]
    try:
        return run_jobs(partial(_predict_part, model.bundle, years, every_visit), jobs, "Scoring")
    except UserError:
        model.screen(histories, latest)  # a refusal describes the whole file, not one job's part
        raise


def _predict_part(
    bundle: Bundle, years: Sequence[float], every_visit: bool, histories: Histories
) -> Predictions:
    return RiskModel(bundle).predict(histories, years, _rows(histories, every_visit))
