"""Scans joined to visits, never to a visit that came before them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from trajecta.reading.ages import CLOCKS, OFFSET, PERSON, column, possible_ages, stated_ages
from trajecta.reading.dates import DAYS_A_YEAR
from trajecta.reading.findings import Findings
from trajecta.reading.frames import PLACE, joined_labels, measures_of
from trajecta.reading.mapping import OUTCOMES, PERSON_TIMES, TRAITS, Format
from trajecta.reading.merging import SCAN_SCANNER, in_order, merge_repeats
from trajecta.reading.scan_ids import LONGITUDINAL, identify


def add_scans(
    visits: pd.DataFrame,
    tables: Sequence[pd.DataFrame],
    format: Format,
    window_days: float,
    findings: Findings,
) -> pd.DataFrame:
    """Each scan joins the first visit on or after it, if that is within the window.

    Any other scan becomes a visit of its own, with no diagnosis, and so informs later visits only.
    """
    indexes = [table for table in tables if "scan" in table and not measures_of(table)]
    measured = [table.dropna(how="all", subset=measures_of(table)) for table in tables]
    findings.count(
        "rows about scans that hold no measure",
        visits=sum(map(len, tables)) - sum(map(len, measured)),
    )
    if not any(map(len, measured)):
        return merge_repeats(visits, format, findings)
    scans = pd.concat([table for table in measured if len(table)], ignore_index=True)
    if "scan" in scans:
        scans = _described(scans, indexes, findings)
    scans = _timed(identify(scans, visits, findings), visits, format, window_days, findings)
    kept = [PERSON, PLACE, "age", *measures_of(scans), *({"scanner"} & set(scans.columns))]
    scans = scans[kept].rename(columns={"scanner": SCAN_SCANNER})
    merged = merge_repeats(in_order(pd.concat([visits, scans])), format, findings)
    for name in merged.columns.intersection([*TRAITS, *OUTCOMES, "site"]):
        merged[name] = merged[name].groupby(merged[PERSON]).ffill()
    if SCAN_SCANNER in merged:
        version = merged.pop(SCAN_SCANNER).astype("str")
        merged["scanner"] = (
            joined_labels(merged["scanner"], version) if "scanner" in merged else version
        )
    return merged


def _described(
    scans: pd.DataFrame, indexes: Sequence[pd.DataFrame], findings: Findings
) -> pd.DataFrame:
    """`scans` with what qdec tables say about them, and one run of FreeSurfer for each."""
    parts = scans["scan"].fillna("").str.partition(LONGITUDINAL)
    name, is_longitudinal = parts[0], parts[1] == LONGITUDINAL
    superseded = ~is_longitudinal & name.isin([*name[is_longitudinal], *parts[2][is_longitudinal]])
    findings.count("scans replaced by their longitudinal run", visits=superseded.sum())
    for index in indexes:
        index = index.drop_duplicates(index.columns.drop(PLACE).tolist()).dropna(subset="scan")
        twice = index["scan"].duplicated(keep=False)
        findings.refuse(index.loc[twice, PLACE].to_numpy(), "one scan is listed twice.", "scan")
        index = index[~twice].set_index("scan").drop(columns=PLACE)
        if {"age", OFFSET} <= set(index.columns) and "subject" in index:
            # A qdec table's age is often the baseline's, repeated.
            first = index.groupby(["subject", "age"])[OFFSET].transform("min")
            index["age"] += (index[OFFSET] - first).fillna(0)
            index = index.drop(columns=OFFSET)
        for fact in index.columns:
            told = index[fact].reindex(name).set_axis(scans.index)
            scans[fact] = scans[fact].fillna(told) if fact in scans else told
    return scans[~superseded].reset_index(drop=True)


def _timed(
    scans: pd.DataFrame,
    visits: pd.DataFrame,
    format: Format,
    window_days: float,
    findings: Findings,
) -> pd.DataFrame:
    """`scans` with the age of the visit that each joins, or else with its own."""
    scans = scans.reset_index(drop=True)
    for name in set(PERSON_TIMES) & set(visits.columns):
        scans[name] = scans[PERSON].map(visits.groupby(PERSON)[name].first())
    scans["age"] = stated_ages(scans)
    age, wait = pd.Series(np.nan, scans.index), pd.Series(np.nan, scans.index)
    joins = age.copy()
    for clock, a_year in CLOCKS.items():
        pending = scans[age.isna() & column(scans, clock).notna()]
        if clock not in visits or pending.empty:
            continue
        before_age, before = _nearest(pending, visits, clock, "backward")
        after_age, after = _nearest(pending, visits, clock, "forward")
        own = (before_age - before / a_year).fillna(after_age - after / a_year)
        age = age.fillna(pending["age"] if clock == "age" else own)
        wait = wait.fillna(after / a_year * DAYS_A_YEAR)
        joins = joins.fillna(after_age)
    nearest = wait == wait.groupby([scans[PERSON], joins]).transform("min")
    joined = nearest & (wait <= window_days + 1e-6)
    scans["age"] = joins.where(joined, age)

    undated = scans["age"].isna()
    if format.undated == "refuse":
        findings.refuse(
            scans.loc[undated, PLACE].to_numpy(),
            "nothing says at which of the person's visits this scan was taken. Add a scan_id "
            "column to the visits, or a qdec table with each scan's age or date.",
        )
    findings.count("scans with no age or date", visits=undated.sum())
    for what, which in {
        "scans that joined a visit": joined,
        "scans kept as visits of their own": ~joined & ~undated,
    }.items():
        findings.count(what, values=len(scans.loc[which, [PERSON, "age"]].drop_duplicates()))
    return scans[possible_ages(scans, format, findings)]


def _nearest(
    scans: pd.DataFrame, visits: pd.DataFrame, clock: str, side: Literal["backward", "forward"]
) -> tuple[pd.Series, pd.Series]:
    """The age of the nearest visit on one side of each scan, and its clock minus the scan's."""
    left = pd.DataFrame({PERSON: scans[PERSON], "time": scans[clock].round(9)}).sort_values("time")
    right = pd.DataFrame(
        {PERSON: visits[PERSON], "time": visits[clock].round(9), "age": visits["age"]}
    )
    right = right.dropna().sort_values("time").assign(then=lambda frame: frame["time"])
    found = pd.merge_asof(left, right, on="time", by=PERSON, direction=side).set_index(left.index)
    return found["age"], found["then"] - found["time"]
