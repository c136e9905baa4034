"""Frames to rows that each have a person and an age."""

from pathlib import Path

import numpy as np
import pandas as pd

from trajecta.reading.ages import PERSON, possible_ages, visit_ages
from trajecta.reading.files import unreadable
from trajecta.reading.findings import READ, Findings
from trajecta.reading.frames import PLACE, measures_of
from trajecta.reading.joining import TABLE, add_people, date_by_code, sort_tables, spread
from trajecta.reading.mapping import OUTCOMES, PERSON_TIMES, VISIT_TIMES, Format
from trajecta.reading.merging import in_order, people_in


def dated_visits(
    path: Path,
    frames: list[pd.DataFrame],
    scans: list[pd.DataFrame],
    format: Format,
    window_days: float,
    findings: Findings,
) -> tuple[pd.DataFrame, list[pd.DataFrame], pd.Index]:
    """The visits in order, the tables of scans, and the ids that PERSON indexes."""
    tolerant = format.repeats == "average"
    frames = [_with_ids(frame, findings) for frame in frames]
    tables, people, more_scans = sort_tables(frames, findings)
    scans = [*more_scans, *scans]
    if not any(map(len, tables)):
        findings.refuse_file(path, "has no visits below its header.")
        findings.raise_problems()
    visits = pd.concat(tables, ignore_index=True)
    if people:
        add_people(visits, people, tolerant, findings)
    person, subjects = pd.factorize(visits.pop("subject"), sort=True)
    visits = pd.concat([visits, pd.Series(person, name=PERSON)], axis=1)
    findings.count(READ, people=len(subjects))
    spread(visits, (*PERSON_TIMES, *OUTCOMES), tolerant, findings)

    age, used_dates = visit_ages(visits, findings)
    visits["age"] = age
    if not used_dates and not scans:
        for name in ("date", "birth_date", "baseline_date"):
            findings.forget(name)
    if TABLE in visits:
        visits = date_by_code(visits, window_days, findings)
    visits = _with_ages(visits, format, findings)
    if visits.empty:
        findings.raise_problems()
        raise unreadable(path, "has no visit with an age, or with the dates to work one out.")
    visits = in_order(visits)
    findings.count("people with no dated visit", people=len(subjects) - people_in(visits))
    if scans:
        visits["subject"] = subjects.take(visits[PERSON].to_numpy())
    return visits, scans, pd.Index(subjects)


def _with_ids(frame: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    nameless = frame["subject"].isna()
    if not nameless.any():
        return frame
    empty = frame[nameless].drop(columns=PLACE).isna().all(axis=1)
    findings.count("rows with nothing to read", visits=empty.sum())
    places = frame.loc[empty.index[~empty], PLACE].to_numpy()
    findings.refuse(places, "has no id. Every row needs its person's id.", "subject")
    return frame[~nameless]


def _with_ages(visits: pd.DataFrame, format: Format, findings: Findings) -> pd.DataFrame:
    age, places = visits["age"].to_numpy(), visits[PLACE].to_numpy()
    possible = possible_ages(visits, findings)
    if "death_age" in visits:
        # An age at death is often in whole years.
        late = age >= visits["death_age"].to_numpy() + 1
        findings.refuse(places[late], "is before this visit's age. Correct one.", "death_age")
    undated = np.isnan(age)
    if possible.all():
        return visits
    content = visits.columns.intersection([*measures_of(visits), "diagnosis"])
    lost = undated & visits[content].notna().any(axis=1).to_numpy()
    if format.undated == "refuse":
        explained = np.isin(places, findings.refused(*VISIT_TIMES, *PERSON_TIMES))
        findings.refuse(
            places[lost & ~explained],
            "has no age, nor a date with a birth date, nor an offset with a baseline age. "
            "Fill it in, or remove the row.",
            next((name for name in VISIT_TIMES if name in findings.headers), ""),
        )

    findings.count("rows with nothing to read", visits=(undated & ~lost).sum())
    findings.count("rows with no age", visits=lost.sum())
    return visits[possible]
