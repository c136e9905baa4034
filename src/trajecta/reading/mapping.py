"""Mapping files: which of a study's columns hold what.

These are plain dataclasses because importing pydantic takes longer than reading a small file.
"""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import yaml

from trajecta.cohort.histories import STAGES
from trajecta.cohort.labels import SEXES
from trajecta.cohort.measures import canonical_name, header_key
from trajecta.errors import UserError, unknown_name
from trajecta.reading.dates import DAYS_A_YEAR, DateOrder, DateOrigin

FORMATS_FOLDER = Path(__file__).with_name("formats")
CANONICAL = "canonical"
MAPPING_ENDINGS = (".yml", ".yaml")
IDS = ("subject", "alias", "visit", "scan")
OFFSETS = {"years": 1.0, "months": 12.0, "weeks": DAYS_A_YEAR / 7, "days": DAYS_A_YEAR}  # a year's
DATE_PARTS = ("year", "month", "day")  # of a date if `year` is the calendar's, and else offsets
VISIT_TIMES = ("age", "rounded_age", "date", *OFFSETS, *DATE_PARTS)
PERSON_TIMES = ("birth_date", "birth_month", "baseline_date", "baseline_age")
DATES = ("date", "birth_date", "baseline_date")
TRAITS = ("sex", "education", "apoe4")
OUTCOME_KINDS = ("event", "death", "followup", "alive", "end")
OUTCOMES = (
    *(f"{kind}_{unit}" for kind in OUTCOME_KINDS for unit in ("age", "date", *OFFSETS)),
    "event",
)
EVENT_CODES = {"censored": 0, "event": 1, "death": 2}
ROLES = frozenset(
    (*IDS, *VISIT_TIMES, *PERSON_TIMES, *TRAITS, *OUTCOMES, "diagnosis", "site", "scanner")
)
ROW_FILTERS = ("keep_rows", "exclude_rows")
COVARIATE = "_covariate_"  # starts a covariate's name until the canonical table is made

Cell = str | float
RowFilter = dict[str, tuple[Cell, ...]]  # header: labels


@dataclass(frozen=True)
class Column:
    """How one canonical column is made from the file's."""

    headers: tuple[str, ...]  # `from` in a mapping file
    combine: Literal["first", "sum", "join"] = "first"
    pattern: str | None = None  # keep what its one group captures
    labels: dict[Cell, Cell | None] | None = None
    unlisted: Literal["refuse", "missing"] = "refuse"
    missing: tuple[Cell, ...] = ()
    where: RowFilter = field(default_factory=dict)  # with no labels, any filled cell will do

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(header_key, self.headers))

    def is_in(self, keys: Set[str]) -> bool:
        """Whether a table with these header keys has what the column is made from."""
        found = (all if self.combine == "sum" else any)(key in keys for key in self.keys)
        return found and all(header_key(header) in keys for header in self.where)


@dataclass(frozen=True)
class Format:
    """A mapping file. Of each column's choices, the first that a table has is used."""

    name: str
    columns: dict[str, tuple[Column, ...]]
    measures: dict[str, tuple[Column, ...]] = field(default_factory=dict)
    covariates: dict[str, tuple[Column, ...]] = field(default_factory=dict)
    version: Literal[1] = 1
    recognise: tuple[tuple[str, ...], ...] = ()
    stages: tuple[str, ...] = ()
    event: str | None = None
    other_measures: Literal["varying", "imaging", "none"] = "varying"
    missing: tuple[Cell, ...] = ()
    not_missing: tuple[float, ...] = ()
    signed: tuple[str, ...] = ()  # headers in which a negative code is a real value
    keep_rows: RowFilter = field(default_factory=dict)
    exclude_rows: RowFilter = field(default_factory=dict)
    same_visit: dict[str, str] = field(default_factory=dict)  # a visit code: the one that it joins
    wide: bool = True
    date_order: DateOrder | None = None
    date_origin: DateOrigin | None = None
    min_age: float = 18
    repeats: Literal["refuse", "average"] = "refuse"
    undated: Literal["refuse", "exclude"] = "refuse"

    @property
    def stage_names(self) -> tuple[str, ...]:
        return self.stages or STAGES

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The columns that are held as an index into their labels until the end."""
        return {"diagnosis": self.stage_names, "sex": SEXES}

    @cached_property
    def choices(self) -> dict[str, tuple[Column, ...]]:
        """Everything that it maps, by the name that it has in a frame."""
        covariates = {COVARIATE + name: choices for name, choices in self.covariates.items()}
        return self.columns | covariates | self.measures

    def headers(self, names: Iterable[str] | None = None) -> list[str]:
        """The headers that these canonical columns, or all of them, may come from."""
        every = self.choices
        chosen = every.values() if names is None else (every.get(name, ()) for name in names)
        found = (header for choices in chosen for column in choices for header in column.headers)
        return list(dict.fromkeys(found))

    def keys(self, names: Iterable[str] | None = None) -> set[str]:
        return set(map(header_key, self.headers(names)))


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    files = sorted(FORMATS_FOLDER.glob("*.yml"))
    return {file.stem: yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files}


def recognisable_keys() -> set[str]:
    signs = (sign for entries in _built_in().values() for sign in entries.get("recognise", ()))
    return {header_key(header) for sign in signs for header in sign}


def built_in_filters() -> set[str]:
    """The headers by which a built-in format filters rows. Not every download has them."""
    sections = (each.get(key, ()) for each in _built_in().values() for key in ROW_FILTERS)
    return {header for section in sections for header in section}


def recognise(keys: Set[str]) -> Format:
    """The built-in format with the longest `recognise` entry that the header holds in full."""
    matches = [
        (-len(sign), name)
        for name, entries in _built_in().items()
        for sign in entries.get("recognise", ())
        if keys >= set(map(header_key, sign))
    ]
    return built_in_format(min(matches)[1] if matches else CANONICAL)


@cache
def built_in_format(name: str) -> Format:
    return format_from(_entries(name) | {"name": name})


def format_from(entries: dict[str, Any], recognised: str = CANONICAL) -> Format:
    """A mapping file's entries, with their shorthand spelled out.

    One that lacks the ids or a time, and extends no format, adds to the `recognised` one.
    """
    own = _section(entries, "columns")
    if "subject" not in own or own.keys().isdisjoint([*VISIT_TIMES, "baseline_age"]):
        entries = {"extends": recognised} | entries
    is_canonical = entries.get("extends") == CANONICAL
    entries = _extended(entries)
    _require_known("key", entries, [each.name for each in fields(Format)])
    columns = {name: _choices(raw) for name, raw in _section(entries, "columns").items()}
    _require_known("column", columns, ROLES)
    if is_canonical:  # a header that the mapping gives a meaning loses its usual one
        given = (column for name in own for column in columns.get(name, ()))
        whole = (column for column in given if not column.where and column.combine != "join")
        taken = {key for column in whole for key in column.keys}
        for name in columns.keys() - own.keys():
            columns[name] = tuple(each for each in columns[name] if taken.isdisjoint(each.keys))
    spelled_out: dict[str, Any] = entries | {"columns": columns}
    for section in ("measures", "covariates"):
        named = _section(entries, section).items()
        spelled_out[section] = {canonical_name(str(name)): _choices(raw) for name, raw in named}
        for name in spelled_out[section].keys() & ROLES:
            raise UserError(f"{name} does not belong under `{section}`. Move it under `columns`.")
    for section in ROW_FILTERS:
        spelled_out[section] = _row_filter(_section(entries, section))
    spelled_out["stages"] = tuple(  # YAML reads no and yes as truth values
        ("no", "yes")[stage] if isinstance(stage, bool) else str(stage)
        for stage in _listed(entries.get("stages") or [])
    )
    if entries.get("event") is not None:
        spelled_out["event"] = str(entries["event"])
    return Format(**spelled_out)


def _entries(name: str) -> dict[str, Any]:
    _require_known("format", [name], _built_in())
    return _built_in()[name]


def _extended(entries: dict[str, Any]) -> dict[str, Any]:
    if "extends" not in entries:
        return entries
    base = _extended(_entries(str(entries["extends"])))
    merged = base | {key: value for key, value in entries.items() if key != "extends"}
    for name in ("columns", "measures", "covariates", *ROW_FILTERS):
        joined = _section(base, name) | _section(entries, name)
        merged[name] = {key: raw for key, raw in joined.items() if raw is not None}
    return merged


def _section(entries: dict[str, Any], name: str) -> dict[str, Any]:
    section = entries.get(name) or {}
    if isinstance(section, list) and name in ("measures", "covariates"):
        section = {str(header): header for header in section}
    if not isinstance(section, dict):
        raise UserError(f"`{name}` must hold lines of the form `name: header`.")
    return section


def _choices(raw: object) -> tuple[Column, ...]:
    choices = []
    for choice in _listed(raw):
        entries = dict(choice) if isinstance(choice, dict) else {"from": choice}
        _require_known("key", entries, ["from", *(each.name for each in fields(Column)[1:])])
        if not entries.get("from"):
            raise UserError("Each column needs `from`: the header that it is read from.")
        entries["where"] = _row_filter(_section(entries, "where"))
        choices.append(Column(tuple(map(str, _listed(entries.pop("from")))), **entries))
    return tuple(choices)


def _row_filter(section: dict[str, Any]) -> RowFilter:
    return {str(header): tuple(_listed(labels)) for header, labels in section.items()}


def _listed(raw: object) -> list[Any]:
    return raw if isinstance(raw, list) else [raw]


def _require_known(kind: str, names: Iterable[object], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(kind, str(name), known)
