"""Who was studied: what became of them, and what they were like at their first prediction."""

from dataclasses import replace

import numpy as np

from trajecta.arrays import Floats
from trajecta.cohort.histories import carry_forward
from trajecta.cohort.points import Points
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import task_flow
from trajecta.metrics.disclosure import withheld
from trajecta.metrics.resampling import count_people

WITHHELD = "withheld"
Table = dict[str, list[str]]  # a row's name, then one cell for each part of the cohort


def outcome_table(cohort: Cohort, parts: list[Points], smallest: int) -> Table:
    """People and, in brackets, visits. A person can count under several outcomes."""
    table: Table = {}
    deaths = [count_people(points.person[points.died_first]) for points in parts]
    few_deaths = any(0 < count < smallest for count in deaths)
    for points in parts:
        if few_deaths and (seen := points.outcomes):
            classes = (f"{points.classes[0]}, or died first", points.classes[1])
            points = replace(
                points, outcomes=replace(seen, died=seen.died & False), classes=classes
            )
        _, total, *outcomes = task_flow(cohort, points)
        hidden = withheld([step.people for step in outcomes], smallest)
        for step, hide in zip([total, *outcomes], [False, *hidden], strict=True):
            cell = WITHHELD if hide else f"{step.people:,} ({step.visits:,})"
            table.setdefault(step.what, []).append(cell)
    return {what: cells for what, cells in table.items() if set(cells) != {"0 (0)"}}


def cohort_table(
    cohort: Cohort, parts: list[Points], measures: tuple[str, ...], smallest: int
) -> Table:
    """Means with their SD, and shares. What nobody has on record is left out."""
    histories = cohort.histories.with_measures(measures)
    male, education, apoe4 = histories.covariates[:, :3].T
    values = carry_forward(histories.values, histories.offsets)
    person = histories.person
    rows = {
        "Age, years": (_mean, histories.age),
        "Women": (_share, 1 - male),
        "Education": (_mean, education),
        "APOE ε4 carriers": (_share, np.sign(apoe4)),
        "Visits in all": (_mean, np.diff(histories.offsets)[person].astype(float)),
        "Years to last visit": (_mean, histories.age[histories.latest][person] - histories.age),
        **{name: (_mean, column) for name, column in zip(measures, values.T, strict=True)},
    }
    firsts = [points.rows[np.unique(points.person, return_index=True)[1]] for points in parts]
    table = {}
    for name, (describe, column) in rows.items():
        samples = [column[first] for first in firsts]
        if all(np.isnan(sample).all() for sample in samples):
            continue
        cells = [describe(sample[~np.isnan(sample)], smallest) for sample in samples]
        # One part would follow from the other and the results by subgroup.
        table[name] = (
            [WITHHELD] * len(cells)
            if WITHHELD in cells
            else [cell + _missing(s, smallest) for cell, s in zip(cells, samples, strict=True)]
        )
    return table


def _mean(values: Floats, smallest: int) -> str:
    if len(values) < smallest:
        return WITHHELD
    sd = values.std(dtype=np.float64)
    digits = max(0, 1 - int(np.floor(np.log10(sd)))) if sd else 0
    return f"{values.mean(dtype=np.float64):,.{digits}f} ({sd:,.{digits}f})"


def _share(values: Floats, smallest: int) -> str:
    yes = int(values.sum())
    hide = len(values) < smallest or withheld([yes, len(values) - yes], smallest).any()
    return WITHHELD if hide else f"{values.mean():.0%}"


def _missing(values: Floats, smallest: int) -> str:
    missing = np.isnan(values)
    return f"; {missing.mean():.0%} missing" if missing.sum() >= smallest else ""
