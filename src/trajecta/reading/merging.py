"""Rows in the cohort's order, and one row for each visit."""

import re

import numpy as np
import pandas as pd

from trajecta.arrays import Floats
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.table import RESERVED_COLUMNS
from trajecta.reading.ages import PERSON
from trajecta.reading.findings import MAPPING_HINT, Findings
from trajecta.reading.frames import PLACE, comparable, covariates_of, measures_of
from trajecta.reading.mapping import COVARIATE, Format
from trajecta.reading.threads import by_column

SCAN_SCANNER = "_scanner"  # what a table of scans says, beside what the visits say
_YEARS_A_PERSON = 128  # more than any age
_VERSION = re.compile(r"(\d+(?:\.\d+)+)(?![\d.]| ?T)", re.IGNORECASE)  # and not 1.5 T
_ROUNDING = 1e-6  # FreeSurfer prints one volume to different digits in different files


def in_order(frame: pd.DataFrame) -> pd.DataFrame:
    """By person, and then by age."""
    keys = _visit_keys(frame)
    if (keys[1:] >= keys[:-1]).all():
        return frame.reset_index(drop=True)
    order = np.argsort(keys)
    columns = by_column(lambda name: frame[name].array.take(order), frame.columns, len(frame))
    return pd.DataFrame(columns, copy=False)


def people_in(ordered: pd.DataFrame) -> int:
    person = ordered[PERSON].to_numpy()
    return int(np.count_nonzero(person[1:] != person[:-1])) + 1


def merge_repeats(frame: pd.DataFrame, format: Format, findings: Findings) -> pd.DataFrame:
    """Rows of one person and age become one. Measures that differ are averaged or refused."""
    keys = _visit_keys(frame)
    repeats = np.append(False, keys[1:] == keys[:-1])[: len(keys)]
    if not repeats.any():
        return frame
    involved = repeats | np.roll(repeats, -1)
    rows = comparable(frame[involved].reset_index(drop=True))
    visit = np.cumsum(~repeats[involved])
    measures, average = measures_of(frame), format.repeats == "average"
    for name in rows.columns.intersection(["scanner", SCAN_SCANNER]) if average else ():
        _keep_one_scanner(rows, name, visit, findings)
    if "visit" in rows and measures:  # two codes that give one measure are two visits
        codes = rows["visit"].cat.codes.where(rows["visit"].notna() & rows[measures[0]].notna())
        distinct = codes.groupby(visit).transform("nunique")
        findings.tally["merged visits"] += int((codes.notna() & (distinct > 1)).sum())
    groups = rows.groupby(visit)
    merged = groups.max()
    lowest = groups.min()
    compared = [*RESERVED_COLUMNS, *covariates_of(frame), *measures]
    for name in rows.columns.intersection(compared).drop("age"):
        differs = merged[name].notna() & (merged[name] != lowest[name])
        if name in measures:
            differs &= ~np.isclose(merged[name], lowest[name], rtol=_ROUNDING, atol=0)
        wrong = differs.to_numpy()[visit - 1] & rows[name].notna().to_numpy()
        if not wrong.any():
            continue
        if name == "diagnosis" or not average:
            _refuse(rows[wrong], name, format, findings)
        elif name in measures:
            merged[name] = merged[name].mask(differs, groups[name].mean())
            findings.count("values that differ within one visit, averaged", values=wrong.sum())
        else:
            what = f"values of {name.removeprefix(COVARIATE)} that differ within one visit"
            findings.count(what, values=wrong.sum())
    findings.count("rows merged into another row of the same visit", visits=repeats.sum())
    return in_order(pd.concat([frame[~involved], merged.astype(frame.dtypes.to_dict())]))


def _visit_keys(frame: pd.DataFrame) -> Floats:
    keys: Floats = frame[PERSON].to_numpy() * float(_YEARS_A_PERSON) + frame["age"].to_numpy()
    return keys


def _keep_one_scanner(rows: pd.DataFrame, scanner: str, visit: Floats, findings: Findings) -> None:
    """An average over two scanners would belong to neither. The later FreeSurfer is kept."""

    def version(label: str) -> tuple[list[int], str]:
        found = _VERSION.findall(label)
        return [int(part) for part in found[-1].split(".")] if found else [], label

    ranked = sorted(rows[scanner].cat.categories, key=version)
    rank = rows[scanner].cat.reorder_categories(ranked).cat.codes
    other = (rank >= 0) & (rank < rank.groupby(visit).transform("max"))
    imaging = [name for name in measures_of(rows) if is_imaging(name)]
    set_aside = rows.loc[other, imaging].count().sum()
    findings.count("values from a second scanner at one visit, set aside", values=set_aside)
    rows.loc[other, [*imaging, scanner]] = np.nan


def _refuse(rows: pd.DataFrame, name: str, format: Format, findings: Findings) -> None:
    held, levels = rows[name].tolist(), format.levels.get(name)
    if levels:
        held = [levels[int(code)] for code in held]
    cells = [f"{cell:.15g}" if isinstance(cell, float) else cell for cell in held]
    what = "diagnoses" if name == "diagnosis" else f"values of {name.removeprefix(COVARIATE)}"
    repeats = "correct one" if levels else "correct one, or set `repeats: average`"
    if name not in RESERVED_COLUMNS and not name.startswith(COVARIATE):
        repeats += ". To do without the column, name the measures that you want"
    findings.refuse(
        rows[PLACE].to_numpy(),
        f"one person has different {what} at one visit (the same id and age). If these are "
        "separate visits, name the column of their times as `date`, `years`, `months` or `days` "
        f"{MAPPING_HINT}. If they are one visit, {repeats}.",
        name,
        cells.__getitem__,
    )
