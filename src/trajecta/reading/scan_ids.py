"""Whose scan it is and when it was taken, from its id."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from trajecta.reading.ages import OFFSET, PERSON, column
from trajecta.reading.cells import visit_code
from trajecta.reading.dates import DAYS_A_YEAR, read_day
from trajecta.reading.findings import Findings
from trajecta.reading.frames import PLACE

LONGITUDINAL = ".long."
Found = dict[str, float]


def people_by_id(visits: pd.DataFrame) -> dict[str, int]:
    """The person whom each id stands for, be it their `subject` or their `alias`."""
    people: dict[str, int] = {}
    for name in ("alias", "subject"):
        if name in visits:
            pairs = visits[[name, PERSON]].dropna().drop_duplicates()
            people |= dict(zip(pairs[name].tolist(), pairs[PERSON].tolist(), strict=True))
    return people


def identify(scans: pd.DataFrame, visits: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """`scans` with PERSON and a time wherever the id, the visit code or the person tells them."""
    people = people_by_id(visits)
    by_scan = _visits_by(visits, ["scan"])
    by_code = _visits_by(visits, [PERSON, "visit"])
    only_visit = _visits_by(visits, [PERSON])

    def locate(scan: str, subject: str, code: str, is_timed: bool) -> Found:
        name, _, base = scan.partition(LONGITUDINAL)
        person = people.get(subject, people.get(base))
        if person is not None and is_timed:
            return {PERSON: person}
        if visit := by_scan.get((scan,)) or by_scan.get((name,)):
            return {PERSON: visit[PERSON]} if is_timed else visit
        for start, rest in _splits(name):
            if start in people:
                person = people[start] if person is None else person
                code = code or (visit_code(rest) if rest else "")
                time = {clock: at for clock, at in _time_in(rest).items() if clock in clocks}
                if time and not is_timed:
                    return {PERSON: person} | time
                break
        if person is None or is_timed:
            return {} if person is None else {PERSON: person}
        return (by_code.get((person, code)) if code else only_visit.get((person,))) or {
            PERSON: person
        }

    # A clock is of use only where the visits keep it too, or say where it starts.
    starts = {"date": "birth_date", OFFSET: "baseline_age"}
    clocks = [clock for clock, start in starts.items() if clock in visits or start in visits]
    timed = scans.reindex(columns=["age", *clocks]).notna().any(axis=1)
    ids = scans.reindex(columns=["scan", "subject", "visit"]).astype("str").fillna("")
    located = map(locate, ids["scan"], ids["subject"], ids["visit"], timed)
    found = pd.DataFrame(list(located), scans.index, [PERSON, "age", "date", OFFSET], float)
    found = pd.DataFrame({name: column(scans, name).fillna(found[name]) for name in found.columns})
    scans = pd.concat([scans.drop(columns=found.columns, errors="ignore"), found], axis=1)

    unmatched = scans[PERSON].isna()
    if unmatched.all():
        example = (ids["scan"] + ids["subject"]).tolist()
        findings.refuse(
            scans[PLACE].to_numpy(),
            "no scan's id matches a person in the visits. Name scans SUBJECT_VISIT, add a "
            "scan_id column to the visits, or add a qdec table.",
            cell=example.__getitem__,
        )
    findings.count("scans of people who have no visit", visits=unmatched.sum())
    return scans[~unmatched].astype({PERSON: "int64"})


def _visits_by(visits: pd.DataFrame, keys: list[str]) -> dict[tuple[object, ...], Found]:
    """The visit that each value of `keys` picks out, where it picks out just one."""
    if not set(keys) <= set(visits.columns):
        return {}
    single = visits[list({*keys, PERSON, "age"})].dropna().drop_duplicates()
    single = single.drop_duplicates(keys, keep=False)
    found = zip(single[PERSON].tolist(), single["age"].tolist(), strict=True)
    values = zip(*(single[key].tolist() for key in keys), strict=True)
    return {
        key: {PERSON: person, "age": age} for key, (person, age) in zip(values, found, strict=True)
    }


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read `name` as a person and a rest, the longest person first."""
    yield name, ""
    for mark in reversed(list(re.finditer(r"[-_.]", name))):
        yield name[: mark.start()], name[mark.end() :]


def _time_in(rest: str) -> Found:
    if days := re.search(r"(?:^|[-_])d(\d{4,})$", rest):
        return {OFFSET: int(days[1]) / DAYS_A_YEAR}
    if date := re.search(r"(?<!\d)((?:19|20)\d\d-?\d\d-?\d\d)(?!\d)", rest):
        with suppress(ValueError):
            return {"date": read_day(date[1], None)}
    return {}
