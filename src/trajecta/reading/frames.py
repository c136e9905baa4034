"""A table, through its mapping, to a frame whose columns have canonical names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trajecta.cohort.labels import label_key, level_numbers
from trajecta.cohort.measures import header_key, possible_range
from trajecta.errors import UserError, unknown_name
from trajecta.reading.cells import Field, is_among, plain_label, visit_code
from trajecta.reading.dates import DateOrder
from trajecta.reading.files import Cells
from trajecta.reading.findings import Findings
from trajecta.reading.layouts import Layout
from trajecta.reading.mapping import COVARIATE, EVENT_CODES, ROLES, Column, Format
from trajecta.reading.numbers import Marks, is_text, marks_shown
from trajecta.reading.request import Request
from trajecta.reading.sheets import Sheet, load_sheet
from trajecta.reading.stages import is_death
from trajecta.reading.threads import by_column

PLACE = "_place"  # no canonical name starts with an underscore
NOT_NUMERIC = "is not numeric"
CATEGORY = "holds categories"
MAX_CATEGORIES = 20  # in a column that is offered as a covariate
_IDS = ("subject", "alias", "scan")
_TEXTS = ("visit", "site", "scanner")


@dataclass
class Conventions:
    """How a table writes numbers and dates. The blocks of a large file share them."""

    marks: Marks | None = None
    date_orders: set[DateOrder] = field(default_factory=set)


def measures_of(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if name not in ROLES and not name.startswith("_")]


def covariates_of(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if name.startswith(COVARIATE)]


def read_frame(
    layout: Layout,
    plan: dict[str, Column],
    unasked: Iterable[str],
    format: Format,
    request: Request,
    conventions: Conventions,
    findings: Findings,
) -> pd.DataFrame:
    """The `plan`'s columns and each row's PLACE. Dates are day numbers.

    An `unasked` column that turns out to hold text is left out; in any other, text is a problem.
    """
    used = {name: [key for key in plan[name].keys if key in layout.headers] for name in plan}
    conditions = {header_key(header) for column in plan.values() for header in column.where}
    sheet = load_sheet(layout, conditions.union(*used.values()), format, findings)
    signed = set(map(header_key, format.signed))
    branches = {name: findings.branch() for name in used}

    def part_of(name: str, key: str) -> Field:
        codes = [code for code in format.missing if key not in signed or str(code)[:1] != "-"]
        cells = _cells(sheet, key, plan[name])
        part = Field(name, cells, sheet.places, (*codes, *plan[name].missing), branches[name])
        labels = layout.tables[0].value_labels.get(key)
        return _with_value_labels(part, labels, plan[name], format, request) if labels else part

    fields = {name: [part_of(name, key) for key in keys] for name, keys in used.items()}
    for name in unasked:
        if is_text(cells := fields[name][0].cells):
            sample = cells[:1000].drop_null()
            is_category = 1 < len(sample.unique()) <= min(MAX_CATEGORIES, len(sample) / 2)
            findings.left[layout.headers[used[name][0]]] = CATEGORY if is_category else NOT_NUMERIC
            findings.forget(name)
            del fields[name]
    texts = {name for name in fields if _is_text(fields[name][0], plan[name], request)}
    numeric = (part for name, parts in fields.items() if name not in texts for part in parts)
    marks = conventions.marks = conventions.marks or marks_shown(part.cells for part in numeric)
    dates = (part for name, parts in fields.items() if _is_date(name) for part in parts)
    conventions.date_orders.update(order for part in dates for order in part.orders_shown())
    date_order = request.date_order
    if date_order is None and len(conventions.date_orders) < 2:
        date_order = next(iter(conventions.date_orders), format.date_order)

    def convert(part: Field, key: str, column: Column) -> pd.Series:
        name = part.name
        if name in _IDS:
            return part.ids()
        if name in texts:
            return part.texts(visit_code if name == "visit" else partial(_category, column))
        if _is_date(name):
            values = part.days(date_order, format.date_origin)
        elif name in (*format.levels, "event") or column.labels is not None:
            values = part.labelled(_labels(name, column, format), column.unlisted == "refuse")
        else:
            limits = _limits(part.title, format)
            values = part.numbers(marks, limits)
            if name not in ROLES and key not in signed and not (limits and limits[1] < np.inf):
                part.note_extremes(values)
        return pd.Series(values, copy=False)

    def read_column(name: str) -> pd.Series:
        converted = []
        for key, part in zip(used[name], fields[name], strict=True):
            findings.headers[name] = layout.headers[key]
            converted.append(convert(part, key, plan[name]))
        return _combined(converted, plan[name].combine)

    findings.headers.update({name: layout.headers[used[name][0]] for name in fields})  # in order
    columns = by_column(read_column, fields, len(sheet.places))
    for branch in branches.values():
        findings.merge(branch)
    if "apoe4" in columns and plan["apoe4"].unlisted == "missing" and not columns["apoe4"].count():
        del columns["apoe4"]  # such as a carrier's 0 or 1 under APOE, which is no genotype
        findings.forget("apoe4")
        if (header := findings.headers.pop("apoe4")) not in findings.headers.values():
            findings.left[header] = CATEGORY
    return pd.DataFrame({PLACE: pd.Series(sheet.places), **columns}, copy=False)


def comparable(frame: pd.DataFrame) -> pd.DataFrame:
    """With text as ordered categories, of which a group's least and greatest are quick to find."""
    text = [name for name, kind in frame.dtypes.items() if kind == "str"]
    return frame.astype(dict.fromkeys(text, pd.CategoricalDtype(ordered=True)))


def joined_labels(first: pd.Series, second: pd.Series) -> pd.Series:
    return (first + " / " + second).fillna(first).fillna(second)


def _is_date(name: str) -> bool:
    return name in ROLES and name.endswith("date")


def _limits(name: str, format: Format) -> tuple[float, float] | None:
    if name == "age" and format.undated == "exclude":
        return None  # its row is excluded later
    return possible_range("age" if name in ROLES and name.endswith("age") else name)


def _is_text(part: Field, column: Column, request: Request) -> bool:
    if not part.name.startswith(COVARIATE):
        return part.name in (*_IDS, *_TEXTS)
    if column.labels:
        return any(isinstance(meaning, str) for meaning in column.labels.values())
    if kind := request.covariate_kinds.get(part.title):
        return kind == "category"
    return is_text(part.cells)


def _category(column: Column, cell: str) -> str | None:
    """The cell, or what the column's `labels` put in its place."""
    for label, meaning in (column.labels or {}).items():
        if label_key(label) == label_key(cell):
            return None if meaning is None else str(meaning)
    return None if column.labels and column.unlisted == "missing" else plain_label(cell)


def _cells(sheet: Sheet, key: str, column: Column) -> Cells:
    cells = _captured(sheet.columns[key], column.pattern)
    for header, labels in column.where.items():
        cells = pc.if_else(is_among(sheet.columns[header_key(header)], labels), cells, None)
    return cells


def _with_value_labels(
    part: Field, labels: Mapping[object, str], column: Column, format: Format, request: Request
) -> Field:
    """The labels of an SPSS or Stata file in place of their codes, where text is wanted.

    A code keeps the meaning that the mapping gives it.
    """
    mapped = [*(column.labels or ()), *part.missing, *format.levels.get(part.name, ())]
    texts = {label_key(str(code)): text for code, text in labels.items()}
    encoded = part.cells.cast(pa.string()).combine_chunks().dictionary_encode()
    codes = encoded.dictionary.to_pylist()
    if part.name.startswith(COVARIATE):
        kind = request.covariate_kinds.get(part.title)
        is_wanted = kind == "category" if kind else texts.keys() >= set(map(label_key, codes))
    else:
        is_wanted = part.name in (*format.levels, "site", "scanner") or bool(column.labels)
    if not is_wanted:
        return part
    for label in mapped:
        texts.pop(label_key(label), None)
    shown = pa.array([texts.get(label_key(code), code) for code in codes], pa.string())
    return replace(part, cells=pa.chunked_array([shown.take(encoded.indices)]))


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


def _labels(name: str, column: Column, format: Format) -> dict[str, float]:
    """The number that each label stands for: by the mapping, and else by its usual spellings."""
    levels = format.levels.get(name, ())
    named: dict[str, float] = {label_key(level): at for at, level in enumerate(levels)}
    labels = level_numbers(name, levels)
    if name == "event":
        usual: dict[str, float] = {"0": 0, "1": 1, "censored": 0, "event": 1}
        event = format.event or format.stage_names[-1]
        usual |= {"alive": 0, "dead": 1, "died": 1} if is_death(event) else {}
        usual[label_key(event)] = 1
        named, labels = usual | EVENT_CODES, labels | usual
    for label, meaning in (column.labels or {}).items():
        if meaning is None:
            labels[label_key(label)] = np.nan
        elif named:
            if label_key(meaning) not in named:
                raise unknown_name(f"{name} under `labels`", str(meaning), levels or EVENT_CODES)
            labels[label_key(label)] = named[label_key(meaning)]
        elif isinstance(meaning, str):
            raise UserError(f"The labels of {name} must stand for numbers, not {meaning!r}.")
        else:
            labels[label_key(label)] = meaning
    return labels
