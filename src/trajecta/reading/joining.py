"""A study's tables joined: facts about people onto their visits, and visits by their codes."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from trajecta.cohort.measures import is_imaging
from trajecta.reading.ages import OFFSET, PERSON, column
from trajecta.reading.cells import visit_code
from trajecta.reading.dates import DAYS_A_YEAR
from trajecta.reading.findings import READ, Findings
from trajecta.reading.frames import PLACE, comparable, covariates_of, measures_of
from trajecta.reading.mapping import COVARIATE, Format
from trajecta.reading.selection import ONCE_A_PERSON, PERSONAL

_NOT_A_VISIT = "rows that only date a visit or describe a person"
TABLE = "_table"
_CALENDAR = -1  # the TABLE of rows that only say when a visit was
_TIMES = ("age", "rounded_age", "date", OFFSET)


def sort_tables(
    frames: Sequence[pd.DataFrame], refuse_undated: bool, findings: Findings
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
        is_untimed = "visit" not in frame and not times
        if is_untimed and refuse_undated and _is_follow_up(frame, frames):
            visits.append(frame.assign(**{TABLE: number}))
        elif is_untimed or ("visit" not in frame and age_at_entry):
            for name in findings_of_a_visit:
                findings.leave(name, ONCE_A_PERSON)
            person = frame.drop(columns=findings_of_a_visit)
            if times:
                person["baseline_age"] = column(person, "baseline_age").fillna(person["age"])
            people.append(person)
            findings.count(_NOT_A_VISIT, visits=len(frame))
        elif not findings_of_a_visit and not covariates_of(frame):
            people.append(frame.drop(columns=["site"], errors="ignore"))
            if times:
                calendars.append(frame.assign(**{TABLE: _CALENDAR}))
            else:
                findings.count(_NOT_A_VISIT, visits=len(frame))
        elif {"visit", "diagnosis"}.isdisjoint([*frame]) and _is_all_imaging(frame):
            scans.append(frame)
        else:
            visits.append(frame.assign(**{TABLE: number}))
    if visits:
        return [*visits, *calendars], people, scans
    if calendars:
        return [frame.assign(**{TABLE: 0}) for frame in calendars], people, scans
    return scans, people, []


def _is_follow_up(untimed: pd.DataFrame, frames: Sequence[pd.DataFrame]) -> bool:
    """Whether a table without times repeats what dated tables measure, and is no list of people."""
    own = {*measures_of(untimed), *({"diagnosis"} & {*untimed})} - {"icv"}
    alike = [frame for frame in frames if {*_TIMES} & {*frame} and own & {*frame}]
    is_only_baseline = all(frame["subject"].is_unique for frame in alike)
    return bool(alike) and (is_only_baseline or not untimed["subject"].is_unique)


def _is_all_imaging(frame: pd.DataFrame) -> bool:
    return all(map(is_imaging, measures_of(frame))) and not covariates_of(frame)


def add_people(
    visits: pd.DataFrame, people: Sequence[pd.DataFrame], tolerant: bool, findings: Findings
) -> None:
    """Fill in what tables of people say about the person of each visit."""
    facts = comparable(pd.concat(people, ignore_index=True))
    names = [name for name in (*PERSONAL, "site", *covariates_of(facts)) if name in facts]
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
    if name.startswith(("alive_", "followup_")):  # the last contact is the latest of them
        return frame[name].groupby(frame[by]).transform("max")
    lowest = frame[name].groupby(frame[by]).transform("min")
    title = name.removeprefix(COVARIATE)
    differs = frame[name].notna() & (frame[name] != lowest)
    if tolerant:
        what = f"values of {title} that differ within a person, replaced by the lowest"
        findings.count(what, name, values=differs.sum())
    elif differs.any():
        rows = frame[by].isin(frame.loc[differs, by]) & frame[name].notna()
        message = f"one person has several values of {title}. Correct them, or check the ids."
        findings.refuse(frame.loc[rows, PLACE].to_numpy(), message, name)
    return lowest


def date_by_code(
    visits: pd.DataFrame, format: Format, window_days: float, findings: Findings
) -> pd.DataFrame:
    """Give the rows that share a visit code one time, and drop the rows that only gave a time.

    A visit is dated by its last part, so nothing in it comes from after its own age. Parts further
    apart than the window keep their own dates, as do the rows of a code that a table uses twice.
    In a single table, a row with no time takes that of its code, if the code has just one.
    """
    if TABLE not in visits:
        if "visit" in visits and visits["age"].isna().any():
            ages = visits["age"].groupby([visits[PERSON], visits["visit"]])
            only = ages.transform("max").where(ages.transform("nunique") == 1)
            visits["age"] = visits["age"].fillna(only)
        return visits
    calendar = visits[TABLE] == _CALENDAR
    if "visit" in visits:
        code = visits.groupby([PERSON, "visit"]).ngroup()
        age = visits["age"].where(~calendar)
        reused = age.groupby([code, visits[TABLE]]).transform("nunique") > 1
        reused = reused.groupby(code).transform("max").fillna(False).astype(bool)
        together = _within_window(age, code, window_days) & ~reused
        _date_by_last(visits, code, together | (code.notna() & age.isna()), calendar)
        if format.same_visit:
            _join_codes(visits, format, calendar, window_days, findings)
        findings.count(
            "parts of a visit, dated by its last part", values=(visits["age"] > age).sum()
        )
    findings.count(_NOT_A_VISIT, visits=calendar.sum())
    return visits[~calendar].reset_index(drop=True)


def _join_codes(
    visits: pd.DataFrame,
    format: Format,
    calendar: pd.Series,
    window_days: float,
    findings: Findings,
) -> None:
    """Make one visit of the codes under `same_visit`. Where they disagree, the later one holds."""
    same = {visit_code(code): visit_code(other) for code, other in format.same_visit.items()}
    joined = visits["visit"].replace(same).where(lambda codes: codes.isin(same.values()))
    code, age = visits.groupby([visits[PERSON], joined]).ngroup(), visits["age"].where(~calendar)
    together = _within_window(age, code, window_days) & age.notna()
    for name in visits.columns.intersection([*measures_of(visits), "diagnosis"]):
        if not is_imaging(name):  # scans are chosen by their scanner
            held = age.where(together & visits[name].notna())
            repeated = held < held.groupby(code).transform("max")
            findings.count("values given again later in the same visit", values=repeated.sum())
            visits[name] = visits[name].mask(repeated)
    _date_by_last(visits, code, together, calendar)


def _within_window(age: pd.Series, code: pd.Series, window_days: float) -> pd.Series:
    span = age.groupby(code).transform("max") - age.groupby(code).transform("min")
    return span * DAYS_A_YEAR <= window_days + 1e-6


def _date_by_last(
    visits: pd.DataFrame, code: pd.Series, moved: pd.Series, calendar: pd.Series
) -> None:
    for name in {"age", "date", OFFSET} & set(visits.columns):
        own = visits[name]
        given = own.where(~calendar).groupby(code).transform("max")
        visits[name] = np.where(moved, given.fillna(own.groupby(code).transform("min")), own)
