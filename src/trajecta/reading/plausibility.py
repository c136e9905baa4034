"""Readings that lose much of a file, or give unlikely ages, are refused as a whole."""

from pathlib import Path

from trajecta.errors import first_few
from trajecta.reading.findings import MAPPING_HINT, Findings
from trajecta.reading.mapping import DATES, Format

MAX_SHARE = 0.5  # of the visits that may be undated, merged or too young


def refuse_implausible(path: Path, format: Format, findings: Findings) -> None:
    """Judge what `findings.tally` has counted over the whole study."""
    tally = findings.tally
    for name in () if tally["dates used"] else DATES:  # then they may hold anything
        findings.forget(name)
    if findings.stray_waves and tally["people"] == tally["visits"]:
        refuse_stray_waves(path, findings.stray_waves, findings)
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


def how_to_date(format: Format, findings: Findings) -> str:
    """Advice that names the column from which the missing ages would follow."""
    needs = {"birth_date": "a birth date", "baseline_age": "an age at baseline"}
    if "date" not in findings.headers:
        del needs["birth_date"]
    if findings.headers.keys().isdisjoint([*needs, "age", "rounded_age"]):
        for role, what in needs.items():
            if headers := format.headers([role]):
                return f"Its times need {what}: add the column {' or '.join(headers[:2])}."
    return "Fill in the age, or the date and birth date, or the time since baseline."


def refuse_stray_waves(path: Path, headers: list[str], findings: Findings) -> None:
    findings.refuse_file(
        path,
        f"the columns {first_few(headers)} look like visits, but no column says when those were. "
        "Give each visit an age, date or `months` column with the same ending, as age_2 goes with "
        f"mmse_2. If they are not visits, set `wide: false` {MAPPING_HINT}.",
    )
