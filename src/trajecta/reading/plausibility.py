"""Readings that lose much of a file, contradict themselves or give unlikely ages are refused."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from trajecta.errors import first_few
from trajecta.reading.ages import CLOCKS, OFFSET, PERSON
from trajecta.reading.findings import MAPPING_HINT, Findings
from trajecta.reading.frames import CATEGORY, PLACE
from trajecta.reading.layouts import Layout
from trajecta.reading.mapping import DATES, Format

MAX_SHARE = 0.5  # of the visits that may be undated, merged or too young
MAX_SHARE_TWO_SEXES = 0.05  # of the people; fewer are slips of the pen
MAX_CLOCK_GAP_YEARS = 2  # whole-year ages beside calendar years can disagree by nearly this much
# These differ far less between heads than a cubic millimetre does from a millilitre.
_LARGE_VOLUMES = re.compile(r"((left|right)_)?hippocampus|ventricles|whole_brain|icv")
MAX_VOLUME_RATIO = 900
_TEST_NAMES = ("test", "testname", "measure", "variable", "parameter", "param", "paramcd")
_VALUE_NAMES = frozenset(("value", "score", "result", "aval"))
_DATE_NAME = re.compile(r"(\b|_)date(\b|_)", re.IGNORECASE)


def note_contradictions(visits: pd.DataFrame, format: Format, findings: Findings) -> None:
    """Compare each of the ordered visits with the person's previous one."""
    person = visits[PERSON].to_numpy()
    follows = person[1:] == person[:-1]
    if "sex" in visits:
        changes = follows & (np.abs(np.diff(visits["sex"].to_numpy())) > 0)
        people = len(np.unique(person[1:][changes]))
        findings.tally["two sexes"] += people
        findings.count("people whose sex differs between visits", people=people)
    if "age" not in findings.headers or format.undated != "refuse":
        return
    for clock in visits.columns.intersection(["date", OFFSET]):
        elapsed = np.diff(visits[clock].to_numpy()) / CLOCKS[clock]
        lead = elapsed - np.diff(visits["age"].to_numpy())
        # A column such as `days` that lags behind the ages may count something else.
        gap = np.abs(lead) if clock == "date" else lead
        wrong = np.flatnonzero(follows & (elapsed != 0) & (gap > MAX_CLOCK_GAP_YEARS))
        findings.refuse(
            visits[PLACE].to_numpy()[np.append(wrong, wrong + 1)],
            f"one person's ages and times disagree by over {MAX_CLOCK_GAP_YEARS} years. "
            "Correct them, or list a capped age such as '90+' under `missing`, or set a column "
            f"that is no visit's time to null (`columns: {{date: null}}`) {MAPPING_HINT}.",
        )


def refuse_implausible(path: Path, format: Format, findings: Findings) -> None:
    """Judge what `findings.tally` has counted over the whole study."""
    tally = findings.tally
    for name in () if tally["dates used"] else DATES:  # then they may hold anything
        findings.forget(name)
    if findings.stray_waves and tally["people"] == tally["visits"]:
        refuse_stray_waves(path, findings.stray_waves, findings)
    if tally["two sexes"] > max(MAX_SHARE_TWO_SEXES * tally["people"], 2):
        findings.refuse_file(
            path,
            f"gives two sexes for {tally['two sexes']:,} of its {tally['people']:,} ids, so people "
            "seem to share ids. If each site numbers its own, set `columns: {subject: {from: "
            f"[SITE, ID], combine: join}}}}` {MAPPING_HINT}.",
        )
    if findings.has_problems:
        return
    dated, undated = tally["dated"], tally["undated"]
    if not tally["rows"]:
        findings.refuse_file(path, "has no visits below its header.")
    elif not dated or undated > MAX_SHARE * (dated + undated):
        share = f"no age for {undated:,} of its {dated + undated:,} rows"
        findings.refuse_file(
            path,
            f"has {share if dated else 'no visit with an age'}. {how_to_date(format, findings)}",
        )
    elif tally["merged visits"] > MAX_SHARE * dated:
        findings.refuse_file(
            path,
            f"has {tally['merged visits']:,} rows that differ in {findings.headers['visit']} but "
            "not in age, so their visits would be merged. Name the column of their times as "
            f"`date`, `years`, `months` or `days` {MAPPING_HINT}.",
        )
    elif tally["young"] > MAX_SHARE * dated:
        findings.refuse_file(
            path,
            f"gives ages under {format.min_age:g} for {tally['young']:,} of its {dated:,} visits. "
            "A time since baseline goes under `years`, `months` or `days`, and dates held as "
            f"numbers need their `date_origin`. If the ages are right, set `min_age: 0` "
            f"{MAPPING_HINT}.",
        )


def refuse_mixed_units(path: Path, findings: Findings) -> None:
    """For training. A model flags each such value as outside its range."""
    for name in filter(_LARGE_VOLUMES.fullmatch, findings.headers):
        parts = [part for about, part in findings.extremes if about == name and part.count]
        ends = [end for part in parts for end in (part.low, part.high)]
        if ends and max(ends) > MAX_VOLUME_RATIO * min(ends):
            findings.refuse_file(
                path,
                f"the column {findings.headers[name]} runs from {min(ends):g} to {max(ends):g}, so "
                "it seems to mix units. Convert it to one, and empty the cells of failed scans.",
            )


def how_to_date(format: Format, findings: Findings) -> str:
    """Advice that names the column from which the missing ages would follow."""
    needs = {"birth_date": "a birth date", "baseline_age": "an age at baseline"}
    if "date" not in findings.headers:
        del needs["birth_date"]
    if findings.headers.keys().isdisjoint([*needs, "age", "rounded_age"]):
        ways = [
            f"{what}: add the column {' or '.join(headers[:2])}"
            for role, what in needs.items()
            if (headers := format.headers([role]))
        ]
        if ways:
            return f"Its times need {'; or '.join(ways)}."
    if "date" in findings.headers and (others := list(filter(_DATE_NAME.search, findings.left))):
        return (
            f"If another column dates these rows ({first_few(others)}), set `columns: {{date: "
            f"{{from: [{findings.headers['date']}, {others[0]}]}}}}` {MAPPING_HINT}. Otherwise "
            "fill in the age or the date."
        )
    return "Fill in the age, or the date and birth date, or the time since baseline."


def refuse_stacked_tests(layout: Layout, unasked: Collection[str], findings: Findings) -> None:
    """A table with a row for each test would be read as one measure that mixes them all."""
    for value in _VALUE_NAMES.intersection(unasked):
        for key in (*_TEST_NAMES, *["name"] * (value == "value")):  # as tidyr names the two
            if findings.left.get(test := layout.headers.get(key, "")) == CATEGORY:
                header = layout.headers[value]
                findings.refuse_file(
                    layout.path,
                    f"the column {header} seems to hold a different measure for each {test}. Name "
                    f"each one {MAPPING_HINT}, as in `measures: {{mmse: {{from: {header}, where: "
                    f"{{{test}: [MMSE]}}}}}}`.",
                )


def refuse_stray_waves(path: Path, headers: list[str], findings: Findings) -> None:
    findings.refuse_file(
        path,
        f"the columns {first_few(headers)} look like visits, but no column says when those were. "
        "Give each visit an age, date or `months` column with the same ending, as age_2 goes with "
        f"mmse_2. If they are not visits, set `wide: false` {MAPPING_HINT}.",
    )
