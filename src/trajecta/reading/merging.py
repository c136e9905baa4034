"""Rows in the cohort's order, and one row for each visit."""

import numpy as np
import pandas as pd

from trajecta.arrays import Floats
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.table import RESERVED_COLUMNS
from trajecta.reading.ages import PERSON
from trajecta.reading.findings import Findings
from trajecta.reading.frames import LEVELS, PLACE, comparable, measures_of
from trajecta.reading.threads import by_column

_YEARS_A_PERSON = 128  # more than any age
_ROUNDING = 1e-6  # FreeSurfer prints one volume to different digits in different files


def in_order(frame: pd.DataFrame) -> pd.DataFrame:
    keys = _visit_keys(frame)
    if (keys[1:] >= keys[:-1]).all():
        return frame.reset_index(drop=True)
    order = np.argsort(keys)
    columns = by_column(lambda name: frame[name].array.take(order), frame.columns, len(frame))
    return pd.DataFrame(columns, copy=False)


def people_in(ordered: pd.DataFrame) -> int:
    person = ordered[PERSON].to_numpy()
    return int(np.count_nonzero(person[1:] != person[:-1])) + 1


def merge_repeats(frame: pd.DataFrame, average: bool, findings: Findings) -> pd.DataFrame:
    """Rows of one person and age become one. Measures that differ are averaged or refused."""
    keys = _visit_keys(frame)
    repeats = np.append(False, keys[1:] == keys[:-1])[: len(keys)]
    if not repeats.any():
        return frame
    involved = repeats | np.roll(repeats, -1)
    rows = comparable(frame[involved].reset_index(drop=True))
    visit = np.cumsum(~repeats[involved])
    measures = measures_of(frame)
    if average and "scanner" in rows:
        _keep_one_scanner(rows, visit, [name for name in measures if is_imaging(name)], findings)
    groups = rows.groupby(visit)
    merged = groups.max()
    lowest = groups.min()
    for name in rows.columns.intersection([*RESERVED_COLUMNS, *measures]).drop("age"):
        differs = merged[name].notna() & (merged[name] != lowest[name])
        if name in measures:
            differs &= ~np.isclose(merged[name], lowest[name], rtol=_ROUNDING, atol=0)
        wrong = differs.to_numpy()[visit - 1] & rows[name].notna().to_numpy()
        if not wrong.any():
            continue
        if name == "diagnosis" or not average:
            _refuse(rows[wrong], name, findings)
        elif name in measures:
            merged[name] = merged[name].mask(differs, groups[name].mean())
            findings.count("values that differ within one visit, averaged", values=wrong.sum())
        else:
            findings.count(f"values of {name} that differ within one visit", values=wrong.sum())
    findings.count("rows merged into another row of the same visit", visits=repeats.sum())
    return in_order(pd.concat([frame[~involved], merged.astype(frame.dtypes.to_dict())]))


def _visit_keys(frame: pd.DataFrame) -> Floats:
    keys: Floats = frame[PERSON].to_numpy() * float(_YEARS_A_PERSON) + frame["age"].to_numpy()
    return keys


def _keep_one_scanner(
    rows: pd.DataFrame, visit: Floats, imaging: list[str], findings: Findings
) -> None:
    """An average over two scanners would belong to neither."""
    other = rows["scanner"].notna() & (
        rows["scanner"] != rows["scanner"].groupby(visit).transform("max")
    )
    set_aside = rows.loc[other, imaging].count().sum()
    findings.count("values from a second scanner at one visit, set aside", values=set_aside)
    rows.loc[other, [*imaging, "scanner"]] = np.nan


def _refuse(rows: pd.DataFrame, name: str, findings: Findings) -> None:
    held = rows[name].tolist()
    cells = [LEVELS[name][int(code)] for code in held] if name in LEVELS else held
    what = "diagnoses" if name == "diagnosis" else f"values of {name}"
    findings.refuse(
        rows[PLACE].to_numpy(),
        f"one person has different {what} at one visit (the same id and age). Keep the right row "
        "or, if these are separate visits, give their exact ages or dates.",
        name,
        cells.__getitem__,
    )
