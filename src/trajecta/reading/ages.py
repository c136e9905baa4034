"""Each row's age, from whichever clocks a study keeps."""

import re

import numpy as np
import pandas as pd

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.measures import POSSIBLE_AGES
from trajecta.reading.dates import DAYS_A_YEAR, EPOCH
from trajecta.reading.findings import MAPPING_HINT, Findings
from trajecta.reading.frames import PLACE
from trajecta.reading.mapping import DATE_PARTS, OFFSETS, Format

PERSON = "_person"
OFFSET = "_offset"  # years since the person's baseline
CLOCKS = {"date": DAYS_A_YEAR, OFFSET: 1.0, "age": 1.0}  # finest first, and how many make a year
MIN_CALENDAR_YEAR = 1800
MIN_ROUNDING = 0.05  # years by which a whole age must miss its clock to be corrected
_PLANNED = re.compile(r"(bl|baseline|sc)|(m|month|y|year)(\d+)")


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """A numeric column; all NaN where the frame lacks it."""
    return frame[name] if name in frame else pd.Series(np.nan, frame.index)


def add_offset(frame: pd.DataFrame) -> None:
    """Replace the times since baseline, in whatever units, with OFFSET.

    Of several, one that stands still for a person is their length of follow-up, not a visit's time.
    """
    if "year" in frame and (frame["year"] >= MIN_CALENDAR_YEAR).any():
        _add_date(frame)
    units = OFFSETS | {part: OFFSETS[f"{part}s"] for part in DATE_PARTS}
    if units.keys().isdisjoint(frame.columns):
        return
    times = pd.DataFrame({unit: frame.pop(unit) / units[unit] for unit in units if unit in frame})
    if times.shape[1] > 1 and "subject" in frame:
        people = times.groupby(frame["subject"])
        moving = times.where(people.transform("max") > people.transform("min"))
        frame[OFFSET] = moving.bfill(axis=1).iloc[:, 0].fillna(times.min(axis=1))
    else:
        frame[OFFSET] = times.min(axis=1) if times.shape[1] > 1 else times.iloc[:, 0]


def _add_date(frame: pd.DataFrame) -> None:
    """From a calendar year and perhaps a month and a day. What is not given is the middle."""
    year, month, day = (column(frame, part) for part in DATE_PARTS)
    day = day.fillna(15).where(month.notna(), 1)
    frame["date"] = _day_numbers(year, month.fillna(7), day)
    for part in frame.columns.intersection([*DATE_PARTS]):
        del frame[part]


def add_birth_month(frame: pd.DataFrame) -> None:
    """Move a birth date, of which only the year was given, to the middle of its month."""
    month = frame.pop("birth_month") if "birth_month" in frame else None
    if month is not None and "birth_date" in frame:
        years = pd.to_datetime(frame["birth_date"] - EPOCH, unit="D").dt.year
        frame["birth_date"] = _day_numbers(years, month, 15).fillna(frame["birth_date"])


def _day_numbers(year: pd.Series, month: pd.Series, day: pd.Series | int) -> pd.Series:
    parts = pd.DataFrame({"year": year, "month": month, "day": day})
    dates = pd.to_datetime(parts.fillna(0).clip(0, 9999), errors="coerce")
    return (dates - pd.Timestamp(0)).dt.days.astype(float) + EPOCH


def stated_ages(frame: pd.DataFrame) -> pd.Series:
    """The ages that follow from each row alone."""
    age, baseline = column(frame, "age"), column(frame, "baseline_age")
    if "baseline_date" in frame:
        born = column(frame, "birth_date")
        baseline = baseline.fillna((frame["baseline_date"] - born) / DAYS_A_YEAR)
    if OFFSET in frame:
        age = age.fillna(baseline + frame[OFFSET])
    if "date" in frame:
        since = (frame["date"] - column(frame, "baseline_date")) / DAYS_A_YEAR
        age = age.fillna((frame["date"] - column(frame, "birth_date")) / DAYS_A_YEAR)
        age = age.fillna(baseline + since)
    return age


def impossible_ages(age: Floats, places: Ints, about: str, findings: Findings) -> None:
    """Refuse the ages that no person can have."""
    youngest, oldest = POSSIBLE_AGES
    wrong = np.flatnonzero((age < youngest) | (age > oldest))
    findings.refuse(
        places[wrong],
        f"gives an age outside {youngest:g} to {oldest:g}. Check its dates and their units. "
        f"List a date that stands for none, such as '9999-12-31', under `missing` {MAPPING_HINT}.",
        about,
        lambda at: f"{age[wrong[at]]:.1f}",
    )


def possible_ages(frame: pd.DataFrame, format: Format, findings: Findings) -> Mask:
    """Which rows have an age that a person can have. Any other is refused, or counted."""
    age = frame["age"].to_numpy()
    possible: Mask = (age >= POSSIBLE_AGES[0]) & (age <= POSSIBLE_AGES[1])
    if format.undated == "refuse":
        impossible_ages(age, frame[PLACE].to_numpy(), "", findings)
    findings.count("rows with an impossible age", visits=(~possible & ~np.isnan(age)).sum())
    return possible


def visit_ages(frame: pd.DataFrame, findings: Findings) -> pd.Series:
    """Each row's age, or NaN. The tally notes whether dates played a part."""
    clocks = [clock for clock in (OFFSET, "date") if clock in frame]
    if not clocks and "rounded_age" not in frame and "baseline_age" not in frame:
        return column(frame, "age")
    age = stated_ages(frame)
    needs_dates = stated_ages(frame.drop(columns="date", errors="ignore")).isna().any()
    findings.tally["dates used"] += bool(needs_dates)
    if clocks and "age" in frame and frame.duplicated([PERSON, "age"]).any():
        # Rows that state one age (the baseline's, or whole years) are spaced by their clock.
        years = frame[clocks[0]] / CLOCKS[clocks[0]]
        since = years - years.groupby([frame[PERSON], frame["age"]]).transform("min")
        age = age + since.fillna(0)
        findings.count("repeated ages, advanced by the time elapsed", values=(since > 0).sum())
        findings.tally["dates used"] += clocks[0] == "date"
    if clocks and "age" in frame:
        age = _unrounded(frame, age, clocks[0], findings)
    if age.isna().any():
        rough = age.fillna(column(frame, "rounded_age"))
        for clock in clocks:
            age = age.fillna(_from_first_visit(frame, rough, clock))
        if "baseline_age" in frame and age.isna().any():
            rough = rough.fillna(frame["baseline_age"] + _planned_years(frame, clocks))
            for clock in clocks:
                age = age.fillna(_from_first_visit(frame, rough, clock))
        age = age.fillna(rough)
    return age


def _unrounded(frame: pd.DataFrame, age: pd.Series, clock: str, findings: Findings) -> pd.Series:
    """Ages stated in whole years, as the person's first age plus the time since."""
    stated, person = frame["age"], frame[PERSON]
    whole = stated == stated.round()
    if not whole.any():
        return age
    is_rounded = (stated.isna() | (whole & frame[clock].notna())).groupby(person).transform("all")
    if not is_rounded.any():
        return age
    timed = _from_first_visit(frame, stated, clock)
    moved = is_rounded & ((timed - stated).abs() < 1) & ((timed - age).abs() > MIN_ROUNDING)
    findings.count("ages in whole years, spaced by the time elapsed", values=moved.sum())
    findings.tally["dates used"] += clock == "date" and bool(moved.any())
    return age.mask(moved, timed)


def _planned_years(frame: pd.DataFrame, clocks: list[str]) -> pd.Series:
    """The time since baseline that a code such as m12 states, or else 0 at the first date."""

    def years(code: str) -> float:
        if match := _PLANNED.fullmatch(code):
            return 0 if match[1] else int(match[3]) / (12 if match[2][0] == "m" else 1)
        return np.nan

    planned = column(frame, "visit")
    if "visit" in frame:
        planned = planned.map({code: years(code) for code in planned.dropna().unique()})
    planned = planned.astype(float)
    if clocks == ["date"]:
        is_first = frame["date"] == frame["date"].groupby(frame[PERSON]).transform("min")
        planned = planned.mask(is_first & planned.isna(), 0)
    return planned


def _from_first_visit(frame: pd.DataFrame, age: pd.Series, clock: str) -> pd.Series:
    """The first age that the person has with this clock, plus the time since."""
    person, time = frame[PERSON], frame[clock]
    first = time.where(age.notna()).groupby(person).transform("min")
    age_then = age.where(time == first).groupby(person).transform("min")
    return age_then + (time - first) / CLOCKS[clock]
