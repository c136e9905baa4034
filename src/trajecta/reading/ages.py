"""Each row's age, from whichever clocks a study keeps."""

import numpy as np
import pandas as pd

from trajecta.arrays import Mask
from trajecta.cohort.measures import POSSIBLE_AGES
from trajecta.reading.dates import DAYS_A_YEAR
from trajecta.reading.findings import Findings
from trajecta.reading.frames import PLACE
from trajecta.reading.mapping import OFFSETS

PERSON = "_person"
OFFSET = "_offset"  # years since the person's baseline
CLOCKS = {"date": DAYS_A_YEAR, OFFSET: 1.0, "age": 1.0}  # finest first, and how many make a year


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """A numeric column; all NaN where the frame lacks it."""
    return frame[name] if name in frame else pd.Series(np.nan, frame.index)


def add_offset(frame: pd.DataFrame) -> None:
    for unit, a_year in OFFSETS.items():
        if unit in frame:
            frame[OFFSET] = column(frame, OFFSET).fillna(frame.pop(unit) / a_year)


def stated_ages(frame: pd.DataFrame) -> pd.Series:
    """The ages that follow from each row alone."""
    age = column(frame, "age")
    if OFFSET in frame:
        age = age.fillna(column(frame, "baseline_age") + frame[OFFSET])
    if "date" in frame:
        since = (frame["date"] - column(frame, "baseline_date")) / DAYS_A_YEAR
        age = age.fillna((frame["date"] - column(frame, "birth_date")) / DAYS_A_YEAR)
        age = age.fillna(column(frame, "baseline_age") + since)
    return age


def possible_ages(frame: pd.DataFrame, findings: Findings) -> Mask:
    """Which rows have an age that a person can have. Any other age is a problem."""
    youngest, oldest = POSSIBLE_AGES
    age = frame["age"].to_numpy()
    wrong = np.flatnonzero((age < youngest) | (age > oldest))
    findings.refuse(
        frame[PLACE].to_numpy()[wrong],
        f"gives an age outside {youngest:g} to {oldest:g}. Check its dates and their units.",
        cell=lambda at: f"{age[wrong[at]]:.1f}",
    )
    return (age >= youngest) & (age <= oldest)


def visit_ages(frame: pd.DataFrame, findings: Findings) -> tuple[pd.Series, bool]:
    """Each row's age or NaN, and whether dates played a part in it."""
    clocks = [clock for clock in (OFFSET, "date") if clock in frame]
    if not clocks and "rounded_age" not in frame:
        return column(frame, "age"), False
    age = stated_ages(frame)
    used_dates = bool(stated_ages(frame.drop(columns="date", errors="ignore")).isna().any())
    if clocks and "age" in frame and frame.duplicated([PERSON, "age"]).any():
        # Rows that state one age (the baseline's, or whole years) are spaced by their clock.
        years = frame[clocks[0]] / CLOCKS[clocks[0]]
        since = years - years.groupby([frame[PERSON], frame["age"]]).transform("min")
        age = age + since.fillna(0)
        findings.count("repeated ages, advanced by the time elapsed", values=(since > 0).sum())
        used_dates |= clocks[0] == "date"
    if age.isna().any():
        rough = age.fillna(column(frame, "rounded_age"))
        for clock in clocks:
            age = age.fillna(_from_first_visit(frame, rough, clock))
        if clocks == ["date"]:
            first = frame["date"].groupby(frame[PERSON]).transform("min")
            age = age.fillna(column(frame, "baseline_age") + (frame["date"] - first) / DAYS_A_YEAR)
        age = age.fillna(rough)
    return age, used_dates


def _from_first_visit(frame: pd.DataFrame, age: pd.Series, clock: str) -> pd.Series:
    """The first age that the person has with this clock, plus the time since."""
    person, time = frame[PERSON], frame[clock]
    first = time.where(age.notna()).groupby(person).transform("min")
    age_then = age.where(time == first).groupby(person).transform("min")
    return age_then + (time - first) / CLOCKS[clock]
