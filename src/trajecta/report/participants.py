"""What the people were like at their first prediction."""

import numpy as np

from trajecta.arrays import Floats
from trajecta.cohort.histories import LEVEL_MARK, carry_forward
from trajecta.cohort.points import Points
from trajecta.cohort.table import Cohort
from trajecta.metrics.disclosure import is_small, withheld
from trajecta.report.wording import WITHHELD, input_name, share

Table = dict[str, list[str]]  # a row's name, then one cell for each part of the cohort


def cohort_table(
    cohort: Cohort, parts: list[Points], measures: tuple[str, ...], smallest: int
) -> Table:
    """Means with their SD, and shares. What nobody has on record is left out."""
    histories = cohort.histories.with_measures(measures)
    firsts = [points.rows[np.unique(points.person, return_index=True)[1]] for points in parts]
    covariates = dict(zip(histories.covariate_names, histories.covariates.T, strict=True))
    values = carry_forward(histories.values, histories.offsets)
    person = histories.person
    rows = {
        "Age, years": (_mean, histories.age),
        "Women": (_share, 1 - covariates["male"]),
        "Education": (_mean, covariates["education"]),
        "APOE ε4 carriers": (_share, np.sign(covariates["apoe4"])),
        "Visits in all": (_mean, np.diff(histories.offsets)[person].astype(float)),
        "Years to last visit": (_mean, histories.age[histories.latest][person] - histories.age),
    }
    for name in cohort.covariates:
        if name in covariates:
            column = covariates[name]
            is_flag = np.isin(column[~np.isnan(column)], (0, 1)).all()
            rows[input_name(name)] = (_share if is_flag else _mean, column)
            continue
        levels = {key: own for key, own in covariates.items() if key.startswith(name + LEVEL_MARK)}
        if not levels:
            continue
        counts = [[int(np.nansum(own[first])) for own in levels.values()] for first in firsts]
        hidden = np.any([withheld(own, smallest) for own in counts], axis=0)
        pooled = [levels.pop(key) for key, hide in zip(list(levels), hidden, strict=True) if hide]
        if levels:
            levels |= {f"{name}{LEVEL_MARK}all others": np.sum(pooled, axis=0)} if pooled else {}
            rows |= {input_name(key): (_share, own) for key, own in levels.items()}
    rows |= {input_name(name): (_mean, own) for name, own in zip(measures, values.T, strict=True)}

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
    return WITHHELD if hide else share(values.mean())


def _missing(values: Floats, smallest: int) -> str:
    missing = np.isnan(values)
    if is_small(missing.sum(), smallest):
        return f"; under {smallest} missing"
    return f"; {share(missing.mean())} missing" if missing.any() else ""
