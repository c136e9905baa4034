"""A submission to the TADPOLE challenge: stage, ADAS13 and ventricles, by month for five years."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from trajecta.arrays import Floats
from trajecta.cohort.histories import STAGES, Histories, carry_forward
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError, first_few
from trajecta.features.preparation import HEAD_SIZE
from trajecta.inference.forecast import ForecastModel
from trajecta.inference.risk import RiskModel
from trajecta.models.risk_curves.curves import DEATH_WELL, ONSET

MONTHS = 60
LEVEL = 0.5
STAGE_NAMES = ("CN", "MCI", "AD")  # the challenge's, for STAGES
COLUMNS = {"adas13": "ADAS13", "ventricles": "Ventricles_ICV"}


def tadpole_submission(
    forecaster: ForecastModel, models: Sequence[RiskModel], cohort: Cohort, start: date
) -> pd.DataFrame:
    """MONTHS rows a person, from the month of `start`. `cohort` has its `year` as a decimal.

    A person for whom there is no forecast has those cells empty.
    """
    histories, people = cohort.histories, len(cohort.histories.subjects)
    months = pd.date_range(start, periods=MONTHS, freq="MS")
    first = _years_until(cohort, start.year + (start.month - 1) / 12)
    years = first[:, None] + np.arange(MONTHS) / 12
    chances = stage_chances(
        _by_stage(models), histories, cohort.current_stage[histories.latest], years
    )
    found = forecaster.forecast(histories, years, tuple(COLUMNS), LEVEL)
    heads = carry_forward(histories.with_measures((HEAD_SIZE,)).values, histories.offsets)
    typical = forecaster.preparation.typical_head_size
    if np.isnan(typical):
        raise UserError(f"A TADPOLE submission needs a model that was trained with {HEAD_SIZE}.")
    divisors = [np.ones(1), np.nan_to_num(heads[histories.latest], nan=typical)]
    table = {
        "RID": histories.subjects.repeat(MONTHS),
        "Forecast Month": np.tile(np.arange(1, MONTHS + 1), people),
        "Forecast Date": np.tile(months.strftime("%Y-%m"), people),
    }
    for name, chance in zip(STAGE_NAMES, chances, strict=True):
        table[f"{name} relative probability"] = chance.ravel()
    figures = {"": found.value, " 50% CI lower": found.low, " 50% CI upper": found.high}
    for column, name in enumerate(COLUMNS.values()):
        for ending, figure in figures.items():
            table[name + ending] = (figure[:, :, column] / divisors[column]).ravel()
    return pd.DataFrame(table)


def stage_chances(
    models: Sequence[RiskModel], histories: Histories, stage: Floats, years: Floats
) -> Floats:
    """(STAGES, people, times) the chance of each stage at `years`, if the person is alive then.

    `models` lead from CN to MCI and from MCI to dementia, and their hazards move a person on month
    by month. Nobody goes back, and a person without a `stage` starts with even chances.
    """
    hazards = [model.hazards(histories, histories.latest) for model in models]
    state = np.where(np.isnan(stage), 1 / len(STAGES), stage == np.arange(len(STAGES))[:, None])
    course = [state]
    for time in (np.arange(np.ceil(12 * years.max()) + 1) + 0.5) / 12:
        normal, mild = (
            own[:, :, model.edges[1:-1].searchsorted(time)].T
            for model, own in zip(models, hazards, strict=True)
        )
        # The last transition is death with dementia, or else death before it, which stands in.
        state = state * np.exp(-np.array([normal[DEATH_WELL], mild[DEATH_WELL], mild[-1]]) / 12)
        moving = state[:2] * -np.expm1(-np.array([normal[ONSET], mild[ONSET]]) / 12)
        state = state - np.pad(moving, [(0, 1), (0, 0)]) + np.pad(moving, [(1, 0), (0, 0)])
        course.append(state := state / state.sum(axis=0))
    month = np.round(12 * years).astype(np.int64)
    return np.take_along_axis(np.stack(course, axis=2), month[None], axis=2)


def _by_stage(models: Sequence[RiskModel]) -> list[RiskModel]:
    tasks = (model.bundle.manifest.contract["task"] for model in models)
    steps = {
        (task["from_stage"], task["to_stage"]): model
        for task, model in zip(tasks, models, strict=True)
        if model.has_curves
    }
    if any(step not in steps for step in (STAGES[:2], STAGES[1:])):
        raise UserError(
            "A TADPOLE submission needs the risk curves from CN to MCI and from MCI to Dementia. "
            "Give both models, as in --model normal_to_mci --model mci_to_dementia."
        )
    return [steps[STAGES[:2]], steps[STAGES[1:]]]


def _years_until(cohort: Cohort, start: float) -> Floats:
    """(people,) from the latest visit. One that has no date is dated by age from any that has."""
    histories = cohort.histories
    born = np.fmax.reduceat(cohort.numbers("year") - histories.age, histories.offsets[:-1])
    years: Floats = start - born - histories.age[histories.latest]
    if len(undated := histories.subjects[np.isnan(years)]):
        raise UserError(
            "A TADPOLE submission counts months from each person's latest visit, and there is no "
            f"date for {first_few(undated.tolist())}. Add a column of dates, such as EXAMDATE."
        )
    if len(late := histories.subjects[years <= 0]):
        raise UserError(
            f"The submission would start before the latest visit of {first_few(late.tolist())}. "
            "Give a later --start, or leave out those visits."
        )
    return years
