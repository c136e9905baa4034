"""Which of a file's columns are measures, and why the others are not."""

import re
from collections.abc import Mapping, Sequence, Set

import numpy as np
import pandas as pd

from trajecta.arrays import Floats, Ints
from trajecta.cohort.measures import canonical_name, header_key, is_imaging, possible_range
from trajecta.cohort.sides import side_names, whole_measure, whole_names
from trajecta.reading.ages import PERSON
from trajecta.reading.findings import Findings
from trajecta.reading.frames import CATEGORY, measures_of
from trajecta.reading.layouts import Layout
from trajecta.reading.mapping import (
    COVARIATE,
    DATE_PARTS,
    OUTCOMES,
    PERSON_TIMES,
    ROLES,
    TRAITS,
    Column,
    Format,
)
from trajecta.reading.request import Request

PERSONAL = (*PERSON_TIMES, *TRAITS, *OUTCOMES, "alias")
ONCE_A_PERSON = "is given once for each person, so it may describe a later visit"
CONSTANT = "does not vary within people"
CLOCK = "is a clock or a counter"
UNREAD_DEATH = (
    "seems to record deaths, and none was read, so risks would be for someone who stays alive. "
    "Name the time of death as `death_age` or `death_date` in a mapping file"
)

_REDCAP_EVENT = "redcap_event_name"
_BOOKKEEPING_NAME = re.compile(r"redcap_.*|repeat_(instance|instrument)|(.*_)?(complete|timestamp)")
_CLOCK_NAME = re.compile(
    r"(visit|wave|session|time|timepoint|year|month|week|day|row|index)s?(_?(no|num|number|names))?"
    r"|(unnamed|index_level)_\d+|x|age_.*|.*_(age|date|id)|date_.*|.*(time|years|months|days)_(to|since|from)_.*"
    r"|(fu|follow_?up|surv|survival)_?(time|years|months|days)|t?_?(start|stop)|t_?end"
)
_DEATH_NAME = re.compile(r"(.*_)?(dead|died|death|deceased|vital_status)(_.*)?")
_OUTCOME_NAME = re.compile(
    r"(.*_)?(outcome|event|label|target|future|next|conver[ts]\w*|progress\w*"
    r"|dem|dementia|dx|diagnosis|dead|died|death|deceased|censored)(_.*)?"
    r"|((vital|final|last|end|case|disease|clinical|cognitive|mci|ad)_)?status(_?\d+|_.*)?"
)
# A column that changes for fewer people than this is a constant with a few slips in it.
MIN_SHARE_VARYING = 0.05
MIN_PEOPLE_TO_DOUBT = 10  # a known instrument may well stand still for fewer than this
MAX_VALUES_JUDGED = 50_000
MIN_CLOCK_STEPS = 5
MIN_CLOCK_CORRELATION = 0.95
_STATUS = "is named like a status, which may be the outcome"


def plan_columns(
    layout: Layout, format: Format, wanted: Sequence[str] | None, findings: Findings
) -> dict[str, Column]:
    """The columns to read, by canonical name, as far as the header can tell."""
    keys = layout.headers.keys()
    mapped = {
        name: column
        for name, choices in format.choices.items()
        if (column := next((choice for choice in choices if choice.is_in(keys)), None))
    }
    if header_key(_REDCAP_EVENT) in keys:  # under any mapping, it ties a visit's rows together
        mapped.setdefault("visit", Column((_REDCAP_EVENT,)))
    plan = {
        name: column
        for name, column in mapped.items()
        if (name in ROLES or name.startswith(COVARIATE))
        and not (name in DATE_PARTS and "date" in mapped)
    }
    offered = {name: mapped[name] for name in format.measures if name in mapped}
    claimed = {key for column in plan.values() for key in column.keys}
    reasons = {}
    if wanted is None:
        knows_death = any(name == "event" or name.startswith("death_") for name in plan)
        knows_death |= format.other_measures != "varying"
        claimed |= {key for column in offered.values() for key in column.keys}
        for key, header in layout.headers.items():
            name = canonical_name(header)
            if key not in claimed:
                reasons[key] = _why_not(name, format, name in mapped)
                if _DEATH_NAME.fullmatch(name) and not knows_death:
                    reasons[key] = UNREAD_DEATH
                if not reasons[key]:
                    offered[name] = Column((header,))
        plan |= offered
    else:
        # Asked for by its header, a mapped measure keeps its codes for a missing value.
        by_key = {each.keys[0]: each for each in offered.values() if len(each.keys) == 1}
        by_key |= {header_key(name): column for name, column in offered.items()}
        claimed -= format.keys(["apoe4", *PERSON_TIMES])  # known at any visit, so may be asked for
        for name in wanted:
            key = header_key(name)
            if name not in ROLES and (key in by_key or (key in keys and key not in claimed)):
                plan[name] = by_key.get(key) or Column((layout.headers[key],))
    for name, column in list(plan.items()):
        is_personal = name in (*PERSONAL, "subject", "site", "icv") or name.startswith(COVARIATE)
        if not is_personal and all(map(layout.is_given_once, keys & column.keys)):
            del plan[name]
            if name in ("age", "date"):
                plan.setdefault(f"baseline_{name}", column)
            reasons |= dict.fromkeys(column.keys, ONCE_A_PERSON)
    used = {
        key for column in plan.values() for key in (*column.keys, *map(header_key, column.where))
    }
    used |= set(map(header_key, [*format.keep_rows, *format.exclude_rows]))
    for key, header in layout.headers.items():
        if key not in used:
            findings.left[header] = reasons.get(key) or "is not among the measures asked for"
    findings.left |= dict.fromkeys(layout.summaries, "is given for each wave too")
    return plan


def keep_trajectories(visits: pd.DataFrame, kept: Set[str], findings: Findings) -> pd.DataFrame:
    """`visits`, in order, without the columns outside `kept` that are constants or clocks."""
    person, age = visits[PERSON].to_numpy(), visits["age"].to_numpy()
    reasons = {
        name: _why_not_a_trajectory(name, visits[name].to_numpy(), person, age)
        for name in measures_of(visits)
        if name != "icv" and name not in kept and not np.isnan(visits[name].to_numpy()).all()
    }
    # A known instrument with wrong cells cannot be judged until they are put right.
    left = [
        name
        for name, why in reasons.items()
        if why and not (possible_range(name) and len(findings.refused(name)))
    ]
    for name in left:
        findings.leave(name, reasons[name])
        findings.forget(name)
    return visits.drop(columns=left)


def choose_measures(
    visits: pd.DataFrame, wanted: list[str] | None, request: Request, findings: Findings
) -> tuple[pd.DataFrame, list[str]]:
    """`visits` with any sums of left and right, and the names of the measures to keep."""
    wholes = wanted or (whole_names(measures_of(visits)) if request.sum_sides else [])
    visits, summed = _with_sums(visits, wholes, findings)
    if wanted is not None:
        return visits, [name for name in wanted if name in visits]
    names = []
    for name in measures_of(visits):
        values = visits[name].to_numpy()
        is_judged = request.for_training and name not in (request.earlier_measures or ())
        if is_judged and not ((values > 0).any() or (values < 0).any()):
            findings.leave(name, "has no values, or only zeros")
        elif name not in summed:
            names.append(name)
    return visits, names


def _with_sums(
    visits: pd.DataFrame, wholes: list[str], findings: Findings
) -> tuple[pd.DataFrame, set[str]]:
    """`visits` with each of `wholes` filled in from its sides, and the sides used."""
    sums, used = {}, set()
    for name in wholes:
        own = {key: visits[key].to_numpy() for key in (name, *side_names(name)) if key in visits}
        if found := whole_measure(name, own):
            sums[name], sides = found
            lone = np.isnan(sums[name]) & ~np.isnan([own[side] for side in sides]).all(axis=0)
            findings.count("values whose other side is missing, not summed", values=lone.sum())
            used.update(sides)
    return visits.assign(**sums), used


def covariate_candidates(left: Mapping[str, str]) -> tuple[str, ...]:
    """The columns that were left out only for being constant or categories."""
    return tuple(
        header
        for header, why in left.items()
        if why in (CONSTANT, CATEGORY, ONCE_A_PERSON, _STATUS)
        and _why_not_by_name(canonical_name(header)) in ("", _STATUS)
    )


def _why_not(name: str, format: Format, is_mapped: bool) -> str:
    if format.other_measures == "none" or is_mapped:
        return f"is not a measure of the {format.name} format"
    if format.other_measures == "imaging" and not is_imaging(name):
        return "is not a volume, thickness or area"
    if name in ROLES and name not in format.columns:
        return "is not named under `columns` in the mapping"
    return _why_not_by_name(name)


def _why_not_by_name(name: str) -> str:
    if _BOOKKEEPING_NAME.fullmatch(name):
        return "is REDCap's bookkeeping"
    if _OUTCOME_NAME.fullmatch(name):
        return "is named like an outcome"
    if name in ROLES or _CLOCK_NAME.fullmatch(name):
        return "is named like a clock, a counter or an id"
    return _STATUS if "status" in name.split("_") else ""


def _why_not_a_trajectory(name: str, values: Floats, person: Ints, age: Floats) -> str:
    """Why an unfamiliar column should not be trained on, or "". Rows are in the cohort's order."""
    held: Ints | slice = slice(MAX_VALUES_JUDGED)
    if np.isnan(values[held]).any():
        held = np.flatnonzero(~np.isnan(values))[:MAX_VALUES_JUDGED]
    values, person, age = values[held], person[held], age[held]
    changes, elapsed, same_person = np.diff(values), np.diff(age), person[1:] == person[:-1]
    within = same_person & (elapsed > 0)
    steps, owners = changes[within], person[1:][within]
    if possible_range(name) and _people(owners) < MIN_PEOPLE_TO_DOUBT:
        return ""
    if np.count_nonzero(changes[same_person & ~within]) > len(steps):
        return ""  # rows of one age differ: kept, so that merging them is refused
    if not steps.any() or _people(owners[steps != 0]) < MIN_SHARE_VARYING * _people(owners):
        return CONSTANT
    one_way = steps.min() >= 0 or steps.max() <= 0
    if one_way and not possible_range(name) and len(steps) >= MIN_CLOCK_STEPS:
        elapsed = elapsed[within]
        correlation = abs(steps @ elapsed) / np.sqrt((steps @ steps) * (elapsed @ elapsed))
        if correlation > MIN_CLOCK_CORRELATION or (np.abs(steps) == 1).all():
            return CLOCK
    return ""


def _people(sorted_owners: Ints) -> int:
    return int(np.count_nonzero(sorted_owners[1:] != sorted_owners[:-1])) + 1
