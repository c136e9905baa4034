"""Which of a file's columns are measures, and why the others are not."""

import re
from collections.abc import Sequence

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.cohort.measures import canonical_name, header_key, is_imaging, possible_range
from trajecta.reading.findings import Findings
from trajecta.reading.mapping import (
    OUTCOMES,
    PERSON_TIMES,
    ROLES,
    TRAITS,
    Column,
    Format,
)
from trajecta.reading.sheets import Layout

PERSONAL = (*PERSON_TIMES, *TRAITS, *OUTCOMES, "alias")
ONCE_A_PERSON = "is given once for each person, so it may describe a later visit"
CLOCK = "is a clock or a counter"

_CLOCK_NAME = re.compile(
    r"(visit|wave|session|time|timepoint|year|month|week|day|row|index)s?(_?(no|num|number|names))?"
    r"|(unnamed|index_level)_\d+|x|age_.*|.*_(age|date|id)|date_.*|.*(time|years|months|days)_(to|since|from)_.*"
)
_OUTCOME_NAME = re.compile(
    r"(.*_)?(outcome|event|label|target|status|future|next|conver[ts]\w*|progress\w*"
    r"|dem|dementia|dx|diagnosis|dead|died|death|censored)(_.*)?"
)
# A column that changes for fewer people than this is a constant with a few slips in it.
_LEAST_SHARE_VARYING = 0.05
_FEWEST_PEOPLE_TO_DOUBT = 10  # a known instrument may well stand still for fewer than this
_MOST_VALUES_JUDGED = 50_000
_FEWEST_STEPS_OF_A_CLOCK = 5
_CLOCK_CORRELATION = 0.95


def plan_columns(
    layout: Layout, format: Format, wanted: Sequence[str] | None, findings: Findings
) -> dict[str, Column]:
    """The columns to read, by canonical name, as far as the header can tell."""
    keys = layout.headers.keys()
    mapped = {
        name: column
        for name, choices in (format.columns | format.measures).items()
        if (column := next((choice for choice in choices if choice.is_in(keys)), None))
    }
    plan = {name: column for name, column in mapped.items() if name in ROLES}
    offered = {name: column for name, column in mapped.items() if name not in ROLES}
    claimed = {key for column in plan.values() for key in column.keys}
    reasons = {}
    if wanted is None:
        claimed |= {key for column in offered.values() for key in column.keys}
        for key, header in layout.headers.items():
            name = canonical_name(header)
            if key not in claimed:
                reasons[key] = _why_not(name, format, name in mapped)
                if not reasons[key]:
                    offered[name] = Column((header,))
        plan |= offered
    else:
        by_key = {header_key(name): column for name, column in offered.items()}
        for name in wanted:
            key = header_key(name)
            if name not in ROLES and (key in by_key or (key in keys and key not in claimed)):
                plan[name] = by_key.get(key) or Column((layout.headers[key],))
    for name, column in list(plan.items()):
        same_in_each_wave = all("" in layout.positions.get(key, ()) for key in column.keys)
        if layout.waves and same_in_each_wave and name not in (*PERSONAL, "subject", "site", "icv"):
            reasons |= dict.fromkeys(plan.pop(name).keys, ONCE_A_PERSON)
    used = {key for column in plan.values() for key in column.keys}
    for key, header in layout.headers.items():
        if key not in used:
            findings.left[header] = reasons.get(key) or "is not among the measures asked for"
    return plan


def _why_not(name: str, format: Format, is_mapped: bool) -> str:
    if format.other_measures == "none" or is_mapped:
        return f"is not a measure of the {format.name} format"
    if format.other_measures == "imaging" and not is_imaging(name):
        return "is not a volume, thickness or area"
    if name in ROLES or _CLOCK_NAME.fullmatch(name):
        return "is named like a clock, a counter or an id"
    return "is named like an outcome" if _OUTCOME_NAME.fullmatch(name) else ""


def why_not_a_trajectory(name: str, values: Floats, person: Ints, age: Floats) -> str:
    """Why an unfamiliar column should not be trained on, or "". Rows are in the cohort's order."""
    held = np.flatnonzero(~np.isnan(values))[:_MOST_VALUES_JUDGED]
    values, person, age = values[held], person[held], age[held]
    elapsed = np.diff(age)
    within = (person[1:] == person[:-1]) & (elapsed > 0)
    steps, owners = np.diff(values)[within], person[1:][within]
    if possible_range(name) and _people(owners) < _FEWEST_PEOPLE_TO_DOUBT:
        return ""
    if not steps.any() or _people(owners[steps != 0]) < _LEAST_SHARE_VARYING * _people(owners):
        return "does not vary within people"
    one_way = steps.min() >= 0 or steps.max() <= 0
    if one_way and not possible_range(name) and len(steps) >= _FEWEST_STEPS_OF_A_CLOCK:
        elapsed = elapsed[within]
        correlation = abs(steps @ elapsed) / np.sqrt((steps @ steps) * (elapsed @ elapsed))
        if correlation > _CLOCK_CORRELATION or (np.abs(steps) == 1).all():
            return CLOCK
    return ""


def _people(sorted_owners: Ints) -> int:
    return int(np.count_nonzero(sorted_owners[1:] != sorted_owners[:-1])) + 1
