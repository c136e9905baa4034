"""Mapping files: which of a study's columns hold what."""

from collections.abc import Iterable, Set
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, field_validator

from trajecta.cohort.measures import canonical_name, header_key
from trajecta.cohort.reading.dates import DateOrder
from trajecta.cohort.reading.files import read_bytes
from trajecta.cohort.table import OUTCOME_AGES
from trajecta.errors import UserError, unknown_name
from trajecta.options import Options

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
_listed = BeforeValidator(lambda raw: raw if isinstance(raw, list | tuple) else [raw])


class Column(Options):
    """How one canonical column is made from the file's."""

    headers: Annotated[tuple[str, ...], _listed] = Field(alias="from", min_length=1)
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


def plain_column(header: str) -> Column:
    return Column.model_validate({"from": header})


_spelled_out = BeforeValidator(lambda raw: {"from": raw} if isinstance(raw, str) else raw)
Choices = Annotated[tuple[Annotated[Column, _spelled_out], ...], _listed]  # the first present wins


class Format(Options):
    version: Literal[1] = 1
    name: str
    recognise: tuple[tuple[str, ...], ...] = ()
    columns: dict[str, Choices]
    measures: dict[str, Choices] = Field(default_factory=dict)
    other_measures: Literal["varying", "imaging", "none"] = "varying"
    missing: tuple[float, ...] = ()
    signed: tuple[str, ...] = ()  # headers in which a negative code is a real value
    date_order: DateOrder | None = None
    repeats: Literal["refuse", "average"] = "refuse"
    undated: Literal["refuse", "exclude"] = "refuse"

    @field_validator("columns")
    @classmethod
    def _known_roles(cls, columns: dict[str, Choices]) -> dict[str, Choices]:
        for role in columns.keys() - ROLES:
            raise unknown_name("column", role, ROLES)
        return columns

    @field_validator("measures")
    @classmethod
    def _canonical_names(cls, measures: dict[str, Choices]) -> dict[str, Choices]:
        named = {canonical_name(name): choices for name, choices in measures.items()}
        for name in named.keys() & ROLES:
            raise ValueError(f"{name} is not a measure: move it under `columns`")
        return named

    def keys(self, names: Iterable[str] | None = None) -> set[str]:
        """The header keys that these canonical columns, or all of them, may come from."""
        every = self.columns | self.measures
        chosen = every.values() if names is None else (every.get(name, ()) for name in names)
        return {key for choices in chosen for column in choices for key in column.keys}


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    files = sorted((Path(__file__).parents[1] / "formats").glob("*.yml"))
    return {file.stem: yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files}


def format_names() -> tuple[str, ...]:
    return tuple(_built_in())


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
    return Format.parse(_extended(_entries(name)) | {"name": name}, name)


def load_format(name: str, root: Path) -> Format:
    """A built-in format, or the mapping file at `name`."""
    if not name.lower().endswith(MAPPING_ENDINGS):
        return built_in_format(name.lower())
    path = root / name
    try:
        entries = yaml.load(read_bytes(path), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(entries, dict):
        raise UserError(f"{path} is not a mapping file: it needs `columns` or `extends`.")
    return Format.parse({"name": path.stem} | _extended(entries), str(path))


def _entries(name: str) -> dict[str, Any]:
    if name not in _built_in():
        raise unknown_name("format", name, _built_in())
    return _built_in()[name]


def _extended(entries: dict[str, Any]) -> dict[str, Any]:
    if "extends" not in entries:
        return entries
    base = _extended(_entries(str(entries["extends"])))
    merged = base | {key: value for key, value in entries.items() if key != "extends"}
    for section in ("columns", "measures"):
        if isinstance(entries.get(section), dict):
            joined = base.get(section, {}) | entries[section]
            merged[section] = {name: spec for name, spec in joined.items() if spec is not None}
    return merged
