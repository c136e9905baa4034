"""A table, through its mapping, to a frame whose columns have canonical names."""

import re
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pyarrow as pa

from trajecta.cohort.histories import STAGES
from trajecta.cohort.measures import DIAGNOSIS_LABELS, SEX_LABELS, header_key, possible_range
from trajecta.errors import UserError, unknown_name
from trajecta.reading.cells import Field, label_key, plain_label, visit_code
from trajecta.reading.dates import DateOrder
from trajecta.reading.files import Cells
from trajecta.reading.findings import Findings
from trajecta.reading.mapping import ROLES, Column, Format
from trajecta.reading.numbers import is_text, marks_shown
from trajecta.reading.sheets import Layout, load_sheet
from trajecta.reading.threads import by_column

PLACE = "_place"  # no canonical name starts with an underscore
LEVELS = {"diagnosis": STAGES, "sex": ("F", "M")}  # held as their index until the end
_STANDARD_LABELS: dict[str, Mapping[str, str]] = {"diagnosis": DIAGNOSIS_LABELS, "sex": SEX_LABELS}
_UNKNOWN_LABELS = ("unknown", "missing", "notrecorded")
_DATES = ("date", "birth_date", "baseline_date")


def measures_of(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if name not in ROLES and not name.startswith("_")]


def read_frame(
    layout: Layout,
    plan: dict[str, Column],
    unasked: Iterable[str],
    format: Format,
    date_order: DateOrder | None,
    findings: Findings,
) -> pd.DataFrame:
    """The `plan`'s columns and each row's PLACE. Dates are day numbers.

    An `unasked` column that turns out to hold text is left out; in any other, text is a problem.
    """
    used = {name: [key for key in plan[name].keys if key in layout.headers] for name in plan}
    sheet = load_sheet(layout, {key for keys in used.values() for key in keys}, findings)
    signed = set(map(header_key, format.signed))
    branches = {name: findings.branch() for name in used}

    def field(name: str, key: str) -> Field:
        codes = [code for code in format.missing if code >= 0 or key not in signed]
        cells = _captured(sheet.columns[key], plan[name].pattern)
        return Field(name, cells, sheet.places, (*codes, *plan[name].missing), branches[name])

    fields = {name: [field(name, key) for key in keys] for name, keys in used.items()}
    for name in unasked:
        if is_text(fields[name][0].cells):
            findings.left[layout.headers[used[name][0]]] = "is not numeric"
            del fields[name]
    marks = marks_shown(
        part.cells
        for name, parts in fields.items()
        for part in parts
        if name not in ("subject", "alias", "scan", "visit", "site", "scanner")
    )
    dates = [part for name in _DATES for part in fields.get(name, ())]
    shown = {order for part in dates for order in part.orders_shown()}
    if date_order is None and len(shown) < 2:
        date_order = shown.pop() if shown else format.date_order

    def convert(part: Field, column: Column) -> pd.Series:
        name = part.name
        if name in ("subject", "alias", "scan"):
            return part.ids()
        if name in ("visit", "site", "scanner"):
            return part.texts(visit_code if name == "visit" else plain_label)
        if name in _DATES:
            values = part.days(date_order)
        elif name in LEVELS or column.labels is not None:
            values = part.labelled(_labels(name, column), column.unlisted == "refuse")
        else:
            values = part.numbers(marks, possible_range("age" if _is_age(name) else name))
        return pd.Series(values, copy=False)

    def read_column(name: str) -> pd.Series:
        converted = []
        for key, part in zip(used[name], fields[name], strict=True):
            findings.headers[name] = layout.headers[key]
            converted.append(convert(part, plan[name]))
        return _combined(converted, plan[name].combine)

    findings.headers.update({name: layout.headers[used[name][0]] for name in fields})  # in order
    columns = by_column(read_column, fields, len(sheet.places))
    for branch in branches.values():
        findings.merge(branch)
    return pd.DataFrame({PLACE: pd.Series(sheet.places), **columns}, copy=False)


def comparable(frame: pd.DataFrame) -> pd.DataFrame:
    """With text as ordered categories, of which a group's least and greatest are quick to find."""
    text = [name for name, kind in frame.dtypes.items() if kind == "str"]
    return frame.astype(dict.fromkeys(text, pd.CategoricalDtype(ordered=True)))


def joined_labels(first: pd.Series, second: pd.Series) -> pd.Series:
    return (first + " / " + second).fillna(first).fillna(second)


def _is_age(name: str) -> bool:
    return name in ROLES and name.endswith("age")


def _combined(parts: list[pd.Series], how: str) -> pd.Series:
    if how == "sum":
        return reduce(add, parts)
    if how == "join" and parts[0].dtype == "str":
        return reduce(joined_labels, parts)
    return reduce(lambda first, second: first.fillna(second), parts)


def _captured(cells: Cells, pattern: str | None) -> Cells:
    if pattern is None:
        return cells
    try:
        search = re.compile(pattern, re.IGNORECASE).search
        matches = (search(cell or "") for cell in cells.cast(pa.string()).to_pylist())
        return pa.chunked_array([[match and match[1] for match in matches]], pa.string())
    except (re.error, IndexError):
        raise UserError(
            f"The pattern {pattern!r} is not a regular expression with a group."
        ) from None


def _labels(name: str, column: Column) -> dict[str, float]:
    """What each label means: the mapping's own labels, then the usual spellings."""
    own = {label_key(label): meaning for label, meaning in (column.labels or {}).items()}
    meanings = dict.fromkeys(_UNKNOWN_LABELS) | dict(_STANDARD_LABELS.get(name, {})) | own
    labels = {}
    for label, meaning in meanings.items():
        if meaning is None:
            labels[label] = np.nan
        elif name in LEVELS:
            if meaning not in LEVELS[name]:
                raise unknown_name(f"{name} under `labels`", str(meaning), LEVELS[name])
            labels[label] = LEVELS[name].index(str(meaning))
        elif isinstance(meaning, str):
            raise UserError(f"The labels of {name} must stand for numbers, not {meaning!r}.")
        else:
            labels[label] = meaning
    return labels
