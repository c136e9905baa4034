"""A study's record of onset, death and last contact, as the canonical table's four ages."""

import numpy as np
import pandas as pd

from trajecta.reading.ages import OFFSET, PERSON, column, impossible_ages
from trajecta.reading.dates import DAYS_A_YEAR
from trajecta.reading.findings import MAPPING_HINT, Findings
from trajecta.reading.frames import PLACE
from trajecta.reading.mapping import EVENT_CODES, OFFSETS, OUTCOME_KINDS, OUTCOMES, Format
from trajecta.reading.stages import is_death


def add_outcomes(visits: pd.DataFrame, format: Format, findings: Findings) -> None:
    """Replace the OUTCOMES that `visits`, which are dated and in order, hold in any other form."""
    if set(OUTCOMES).isdisjoint(visits.columns):
        return
    for kind in OUTCOME_KINDS:
        for unit in ("date", *OFFSETS):
            if (name := f"{kind}_{unit}") in visits:
                findings.headers.setdefault(f"{kind}_age", findings.headers[name])
                _fill(visits, f"{kind}_age", _as_age(visits, name, unit, findings))
        if (name := f"{kind}_age") in visits and kind != "death":
            too_young = (visits[name] < format.min_age) & (visits["age"] >= format.min_age)
            findings.refuse(
                visits[PLACE].to_numpy()[too_young],
                f"is an age under {format.min_age:g}. Name a time since baseline as "
                f"`{kind}_years`, or list a code under `missing`, {MAPPING_HINT}.",
                name,
            )
    if "event" in visits and "end_age" in visits:
        _split_end(visits, format, findings)
    if is_death(format.event or format.stage_names[-1]):
        for name, instead in {"death_age": "event_age", "alive_age": "followup_age"}.items():
            if name in visits:
                _settle_death(visits, format, findings)
                _fill(visits, instead, visits.pop(name))
    _settle_death(visits, format, findings)
    _count_contradictions(visits, format, findings)


def _as_age(visits: pd.DataFrame, name: str, unit: str, findings: Findings) -> pd.Series:
    """A date, or a time since baseline, as an age. The person's first visit ties the two."""
    time, age, person = visits.pop(name), visits["age"], visits[PERSON]
    if unit == "date":
        born = (column(visits, "date") - age * DAYS_A_YEAR).groupby(person).transform("first")
        ages = (time - born.fillna(column(visits, "birth_date"))) / DAYS_A_YEAR
        findings.tally["dates used"] += int(time.notna().any())
    else:
        start = (age - column(visits, OFFSET)).groupby(person).transform("first")
        start = start.fillna(column(visits, "baseline_age"))
        ages = start.fillna(age.groupby(person).transform("first")) + time / OFFSETS[unit]
    places = visits[PLACE].to_numpy()
    message = "is a date, and no birth date or visit date turns it into an age. Add either."
    findings.refuse(places[time.notna() & ages.isna()], message, name)
    impossible_ages(ages.to_numpy(), places, name, findings)
    return ages


def _split_end(visits: pd.DataFrame, format: Format, findings: Findings) -> None:
    """From the age at which follow-up ended, and the code that says why."""
    end, code, places = visits.pop("end_age"), visits.pop("event"), visits[PLACE].to_numpy()
    happened, died = code == EVENT_CODES["event"], code == EVENT_CODES["death"]
    if is_death(format.event or format.stage_names[-1]):
        happened, died = happened | died, died & False
    message = "says that an event happened, but not when. Fill in the time."
    findings.refuse(places[(happened | died) & end.isna()], message, "event")
    findings.count(
        "people whose follow-up ended for no given reason",
        people=visits.loc[end.notna() & code.isna(), PERSON].nunique(),
    )
    _fill(visits, "event_age", end.where(happened))
    _fill(visits, "followup_age", end.where(code.notna() & ~happened))
    if died.any():
        _fill(visits, "death_age", end.where(died))
    # Where the event is all that is known of a person's stage, they are well until it.
    stages = format.stage_names
    stage = (visits["age"] >= visits["event_age"]) * float(stages.index(format.event or stages[-1]))
    undiagnosed = column(visits, "diagnosis").groupby(visits[PERSON]).transform("count") == 0
    _fill(visits, "diagnosis", stage.where(undiagnosed & end.notna() & code.notna()))


def _settle_death(visits: pd.DataFrame, format: Format, findings: Findings) -> None:
    """A death is often given in whole years, and so may seem to come before the last visit."""
    if "death_age" not in visits:
        return
    death, last = visits["death_age"], visits["age"].groupby(visits[PERSON]).transform("max")
    impossible, early = last >= death + 1, last > death
    if format.undated == "refuse":
        findings.refuse(
            visits[PLACE].to_numpy()[visits["age"] >= death + 1],
            "is before this visit's age. Correct one or, if it is a code for the living, list it "
            f"under `missing` {MAPPING_HINT}.",
            "death_age",
        )
    for what, which in {
        "deaths over a year before a visit, read as missing": impossible,
        "deaths moved to the last visit, under a year later": early & ~impossible,
    }.items():
        findings.count(what, people=visits.loc[which, PERSON].nunique())
    visits["death_age"] = np.where(impossible, np.nan, death.mask(early, last))


def _count_contradictions(visits: pd.DataFrame, format: Format, findings: Findings) -> None:
    """Say which of two records that disagree will hold."""
    stages = format.stage_names
    event = stages.index(format.event or stages[-1])
    names = ("age", "diagnosis", "event_age", "followup_age", "death_age", "alive_age")
    age, stage, onset, free_until, death, alive = (column(visits, name) for name in names)
    for what, which in {
        "people found well after their onset, taken as ill": (stage < event) & (age > onset),
        "people diagnosed before their followup_age, taken as ill": (stage >= event)
        & (age < free_until),
        "people followed after their death, taken as dead": np.fmax(free_until, alive) >= death + 1,
    }.items():
        findings.count(what, people=visits.loc[which, PERSON].nunique())


def _fill(visits: pd.DataFrame, name: str, values: pd.Series) -> None:
    visits[name] = column(visits, name).fillna(values)
