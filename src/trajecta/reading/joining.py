"""A study's tables joined: facts about people onto their visits, and visits by their codes."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from trajecta.cohort.measures import is_imaging
from trajecta.reading.ages import OFFSET, PERSON, column
from trajecta.reading.dates import DAYS_A_YEAR
from trajecta.reading.findings import READ, Findings
from trajecta.reading.frames import PLACE, comparable, measures_of
from trajecta.reading.selection import ONCE_A_PERSON, PERSONAL

_NOT_A_VISIT = "rows that only date a visit or describe a person"
TABLE = "_table"
_CALENDAR = -1  # the TABLE of rows that only say when a visit was
_TIMES = ("age", "rounded_age", "date", OFFSET)


def sort_tables(
    frames: Sequence[pd.DataFrame], findings: Findings
) -> tuple[list[pd.DataFrame], list[pd.DataFrame], list[pd.DataFrame]]:
    """Tables of visits, of people and of scans, told apart by what they hold."""
    if len(frames) == 1:
        return list(frames), [], []
    coded = any("visit" in frame for frame in frames)
    visits, people, scans, calendars = [], [], [], []
    for number, frame in enumerate(frames):
        measures = measures_of(frame)
        findings_of_a_visit = [*measures, *({"diagnosis", "scanner"} & set(frame.columns))]
        times = [name for name in _TIMES if name in frame]
        age_at_entry = coded and times == ["age"] and frame["subject"].is_unique
        if "visit" not in frame and (not times or age_at_entry):
            for name in findings_of_a_visit:
                findings.leave(name, ONCE_A_PERSON)
            person = frame.drop(columns=findings_of_a_visit)
            if times:
                person["baseline_age"] = column(person, "baseline_age").fillna(person["age"])
            people.append(person)
            findings.count(_NOT_A_VISIT, visits=len(frame))
        elif not findings_of_a_visit:
            people.append(frame.drop(columns=["site"], errors="ignore"))
            if times:
                calendars.append(frame.assign(**{TABLE: _CALENDAR}))
            else:
                findings.count(_NOT_A_VISIT, visits=len(frame))
        elif "visit" not in frame and "diagnosis" not in frame and all(map(is_imaging, measures)):
            scans.append(frame)
        else:
            visits.append(frame.assign(**{TABLE: number}))
    if visits:
        return [*visits, *calendars], people, scans
    if calendars:
        return [frame.assign(**{TABLE: 0}) for frame in calendars], people, scans
    return scans, people, []


def add_people(
    visits: pd.DataFrame, people: Sequence[pd.DataFrame], tolerant: bool, findings: Findings
) -> None:
    """Fill in what tables of people say about the person of each visit."""
    facts = comparable(pd.concat(people, ignore_index=True))
    names = [name for name in (*PERSONAL, "site") if name in facts]
    known = facts["subject"].isin(visits["subject"])
    for what in (READ, "people with no visit"):
        findings.count(what, people=facts.loc[~known, "subject"].nunique())
    for name in names:
        agreed = _agreed(facts, "subject", name, tolerant, findings).groupby(facts["subject"]).min()
        filled = agreed.reindex(visits["subject"]).set_axis(visits.index)
        if isinstance(filled.dtype, pd.CategoricalDtype):
            filled = filled.astype("str")
        visits[name] = visits[name].fillna(filled) if name in visits else filled


def spread(visits: pd.DataFrame, names: Iterable[str], tolerant: bool, findings: Findings) -> None:
    """Put a fact that any of a person's rows gives onto all of them."""
    for name in names:
        if name in visits:
            visits[name] = _agreed(visits, PERSON, name, tolerant, findings)


def _agreed(
    frame: pd.DataFrame, by: str, name: str, tolerant: bool, findings: Findings
) -> pd.Series:
    lowest = frame[name].groupby(frame[by]).transform("min")
    differs = frame[name].notna() & (frame[name] != lowest)
    if tolerant:
        what = f"values of {name} that differ within a person, replaced by the lowest"
        findings.count(what, name, values=differs.sum())
    elif differs.any():
        rows = frame[by].isin(frame.loc[differs, by]) & frame[name].notna()
        message = f"one person has several values of {name}. Correct them, or check the ids."
        findings.refuse(frame.loc[rows, PLACE].to_numpy(), message, name)
    return lowest


def date_by_code(visits: pd.DataFrame, window_days: float, findings: Findings) -> pd.DataFrame:
    """Give the rows that share a visit code one time, and drop the rows that only gave a time.

    A visit is dated by its last part, so nothing in it comes from after its own age. Parts further
    apart than the window keep their own dates, as do the rows of a code that a table uses twice.
    """
    calendar = visits[TABLE] == _CALENDAR
    if "visit" in visits:
        code = visits.groupby([PERSON, "visit"]).ngroup()
        age = visits["age"].where(~calendar)
        last, first = age.groupby(code).transform("max"), age.groupby(code).transform("min")
        reused = age.groupby([code, visits[TABLE]]).transform("nunique") > 1
        together = ~reused.groupby(code).transform("max").fillna(False).astype(bool)
        together &= (last - first) * DAYS_A_YEAR <= window_days + 1e-6
        findings.count(
            "parts of a visit, dated by its last part", values=(together & (age < last)).sum()
        )
        moved = together | (code.notna() & age.isna())
        for name in {"age", "date", OFFSET} & set(visits.columns):
            own = visits[name]
            given = own.where(~calendar).groupby(code).transform("max")
            given = given.fillna(own.groupby(code).transform("min"))
            visits[name] = np.where(moved, given, own)
    findings.count(_NOT_A_VISIT, visits=calendar.sum())
    return visits[~calendar].reset_index(drop=True)
