"""Frames to rows that each have a person and an age."""

import numpy as np
import pandas as pd

from trajecta.cohort.measures import possible_range
from trajecta.reading.ages import OFFSET, PERSON, possible_ages, visit_ages
from trajecta.reading.findings import READ, Findings
from trajecta.reading.frames import PLACE, covariates_of, measures_of
from trajecta.reading.joining import add_people, date_by_code, sort_tables, spread
from trajecta.reading.mapping import OUTCOMES, PERSON_TIMES, TRAITS, VISIT_TIMES, Format
from trajecta.reading.merging import in_order, people_in
from trajecta.reading.outcomes import add_outcomes
from trajecta.reading.plausibility import how_to_date, note_contradictions
from trajecta.reading.request import Request
from trajecta.reading.selection import ONCE_A_PERSON

_STATED_AGE = "_stated_age"


def dated_visits(
    frames: list[pd.DataFrame],
    scans: list[pd.DataFrame],
    earlier: pd.DataFrame | None,
    format: Format,
    request: Request,
    findings: Findings,
) -> tuple[pd.DataFrame, list[pd.DataFrame], pd.Index, pd.DataFrame]:
    """The visits in order, the tables of scans, the ids that PERSON indexes, and, for training,
    the times of each person's first visit. A later export takes those as `earlier`."""
    tolerant = format.repeats == "average"
    tables, people, more_scans = sort_tables(frames, format.undated == "refuse", findings)
    scans = [*more_scans, *scans]
    findings.tally["rows"] += sum(map(len, tables))
    if not any(map(len, tables)):
        return pd.DataFrame(), scans, pd.Index([]), pd.DataFrame()
    visits = pd.concat(tables, ignore_index=True)
    if people:
        add_people(visits, people, tolerant, findings)
    person, ids = pd.factorize(visits.pop("subject"), sort=True)
    subjects = pd.Index(ids)
    visits = pd.concat([visits, pd.Series(person, name=PERSON)], axis=1)
    findings.count(READ, people=len(subjects))
    spread(visits, (*PERSON_TIMES, *OUTCOMES), tolerant, findings)

    if request.for_training and "age" in visits and (OFFSET in visits or "date" in visits):
        visits[_STATED_AGE] = visits["age"]
    visits["age"] = _ages(visits, earlier, subjects, findings)
    findings.tally["dates used"] += bool(scans)
    visits = date_by_code(visits, format, request.join_window_days, findings)
    visits = _with_ages(visits, format, request.measures is None, findings)
    if visits.empty:
        return visits, scans, subjects, pd.DataFrame()
    visits = in_order(visits)
    findings.count("people with no dated visit", people=len(subjects) - people_in(visits))
    first_visits = _first_visits(visits, subjects) if request.for_training else pd.DataFrame()
    add_outcomes(visits, format, findings)
    for name in TRAITS:  # often written on a person's first row alone
        if name in visits and visits[name].hasnans:
            visits[name] = visits[name].groupby(visits[PERSON]).ffill()
    note_contradictions(visits, format, findings)
    if scans:
        visits["subject"] = subjects.take(visits[PERSON].to_numpy())
    if _STATED_AGE in visits:
        del visits[_STATED_AGE]
    return visits, scans, subjects, first_visits


def _ages(
    visits: pd.DataFrame, earlier: pd.DataFrame | None, subjects: pd.Index, findings: Findings
) -> pd.Series:
    """An export of new visits alone may count from a baseline that only an earlier one holds."""
    if earlier is None or earlier.columns.empty:
        return visit_ages(visits, findings)
    first = earlier.reindex(subjects).reset_index(drop=True)
    for name in first.columns.intersection([*PERSON_TIMES]):
        known = visits[PERSON].map(first[name])
        visits[name] = visits[name].fillna(known) if name in visits else known
    times = visits.filter([PERSON, *PERSON_TIMES, *VISIT_TIMES, OFFSET, "visit"])
    first = first.dropna(how="all").rename_axis(PERSON).reset_index().filter(times.columns)
    both = pd.concat([times, first], ignore_index=True)
    return visit_ages(both, findings)[: len(visits)]


def _first_visits(visits: pd.DataFrame, subjects: pd.Index) -> pd.DataFrame:
    names = [name for name in (*PERSON_TIMES, "rounded_age", "date", OFFSET) if name in visits]
    if not names:
        return pd.DataFrame()
    person = visits[PERSON].to_numpy()
    starts = np.flatnonzero(np.diff(person, prepend=-1))
    times = visits.filter([*names, _STATED_AGE]).rename(columns={_STATED_AGE: "age"})
    return times.iloc[starts].set_axis(subjects.take(person[starts]))


def _with_ages(
    visits: pd.DataFrame, format: Format, any_column: bool, findings: Findings
) -> pd.DataFrame:
    """The rows that have an age, with what the others say about their person."""
    age, places = visits["age"].to_numpy(), visits[PLACE].to_numpy()
    possible, undated = possible_ages(visits, format, findings), np.isnan(age)
    findings.tally.update(dated=int(possible.sum()), young=int((age < format.min_age).sum()))
    if possible.all():
        return visits
    facts = visits[undated]
    for name in visits.columns.intersection([*TRAITS, "site", *covariates_of(visits)]):
        given = facts[name].groupby(facts[PERSON]).first()
        visits[name] = visits[name].fillna(visits[PERSON].map(given).astype(visits[name].dtype))
    for name in measures_of(visits) if any_column else ():
        owners = facts.loc[facts[name].notna(), PERSON]
        is_familiar = name in format.measures or possible_range(name)
        if not is_familiar and 0 < len(owners) == visits[name].count() and owners.is_unique:
            findings.leave(name, ONCE_A_PERSON)
            visits = visits.drop(columns=name)
    content = visits.columns.intersection([*measures_of(visits), "diagnosis"])
    lost = undated & visits[content].notna().any(axis=1).to_numpy()
    findings.tally["undated"] += int((lost | ~(possible | undated)).sum())
    if format.undated == "refuse":
        explained = np.isin(places, findings.refused(*VISIT_TIMES, *PERSON_TIMES))
        findings.refuse(
            places[lost & ~explained],
            f"has no age. {how_to_date(format, findings)}",
            next((name for name in VISIT_TIMES if name in findings.headers), ""),
        )
    findings.count("rows that only describe a person, or are empty", visits=(undated & ~lost).sum())
    findings.count("rows with no age", visits=lost.sum())
    return visits[possible]
