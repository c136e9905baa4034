"""Mapping files: which of a study's columns hold what.

These are plain dataclasses because importing pydantic takes longer than reading a small file.
"""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

from trajecta.cohort.measures import canonical_name, header_key
from trajecta.cohort.table import OUTCOME_AGES
from trajecta.errors import UserError, unknown_name
from trajecta.reading.dates import DateOrder

FORMATS_FOLDER = Path(__file__).with_name("formats")
CANONICAL = "canonical"
MAPPING_ENDINGS = (".yml", ".yaml")
IDS = ("subject", "alias", "visit", "scan")
OFFSETS = {"years": 1.0, "months": 12.0, "days": 365.25}  # how many make a year
VISIT_TIMES = ("age", "rounded_age", "date", *OFFSETS)
PERSON_TIMES = ("birth_date", "baseline_date", "baseline_age")
TRAITS = ("sex", "education", "apoe4")
OUTCOMES = (*OUTCOME_AGES, "end_age", "event")
ROLES = (*IDS, *VISIT_TIMES, *PERSON_TIMES, *TRAITS, *OUTCOMES, "diagnosis", "site", "scanner")

Cell = str | float


@dataclass(frozen=True)
class Column:
    """How one canonical column is made from the file's."""

    headers: tuple[str, ...]  # `from` in a mapping file
    combine: Literal["first", "sum", "join"] = "first"
    pattern: str | None = None  # keep what its one group captures
    labels: dict[Cell, Cell | None] | None = None
    unlisted: Literal["refuse", "missing"] = "refuse"
    missing: tuple[float, ...] = ()

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(header_key, self.headers))

    def is_in(self, keys: Set[str]) -> bool:
        return (all if self.combine == "sum" else any)(key in keys for key in self.keys)


@dataclass(frozen=True)
class Format:
    """Of the choices for each of `columns` and `measures`, the first that a table has is used."""

    name: str
    columns: dict[str, tuple[Column, ...]]
    measures: dict[str, tuple[Column, ...]] = field(default_factory=dict)
    version: Literal[1] = 1
    recognise: tuple[tuple[str, ...], ...] = ()
    other_measures: Literal["varying", "imaging", "none"] = "varying"
    missing: tuple[float, ...] = ()
    signed: tuple[str, ...] = ()  # headers in which a negative code is a real value
    date_order: DateOrder | None = None
    repeats: Literal["refuse", "average"] = "refuse"
    undated: Literal["refuse", "exclude"] = "refuse"

    def keys(self, names: Iterable[str] | None = None) -> set[str]:
        """The header keys that these canonical columns, or all of them, may come from."""
        every = self.columns | self.measures
        chosen = every.values() if names is None else (every.get(name, ()) for name in names)
        return {key for choices in chosen for column in choices for key in column.keys}


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    files = sorted(FORMATS_FOLDER.glob("*.yml"))
    return {file.stem: yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files}


def recognisable_keys() -> set[str]:
    signs = (sign for entries in _built_in().values() for sign in entries.get("recognise", ()))
    return {header_key(header) for sign in signs for header in sign}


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


def format_from(entries: dict[str, Any]) -> Format:
    """A mapping file's entries, with their shorthand spelled out."""
    entries = _extended(entries)
    _require_known("key", entries, [each.name for each in fields(Format)])
    columns = {name: _choices(raw) for name, raw in _section(entries, "columns").items()}
    _require_known("column", columns, ROLES)
    measures = {
        canonical_name(str(name)): _choices(raw)
        for name, raw in _section(entries, "measures").items()
    }
    for name in measures.keys() & ROLES:
        raise UserError(f"{name} is not a measure. Move it under `columns`.")
    spelled_out: dict[str, Any] = entries | {"columns": columns, "measures": measures}
    return Format(**spelled_out)


def _entries(name: str) -> dict[str, Any]:
    _require_known("format", [name], _built_in())
    return _built_in()[name]


def _extended(entries: dict[str, Any]) -> dict[str, Any]:
    if "extends" not in entries:
        return entries
    base = _extended(_entries(str(entries["extends"])))
    merged = base | {key: value for key, value in entries.items() if key != "extends"}
    for name in ("columns", "measures"):
        joined = _section(base, name) | _section(entries, name)
        merged[name] = {key: raw for key, raw in joined.items() if raw is not None}
    return merged


def _section(entries: dict[str, Any], name: str) -> dict[str, Any]:
    section = entries.get(name) or {}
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
        choices.append(Column(tuple(map(str, _listed(entries.pop("from")))), **entries))
    return tuple(choices)


def _listed(raw: object) -> list[Any]:
    return raw if isinstance(raw, list) else [raw]


def _require_known(kind: str, names: Iterable[object], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(kind, str(name), known)
