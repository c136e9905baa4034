"""Tables loaded as one row a visit: like tables stacked, and wide ones made long."""

import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajecta.arrays import Ints
from trajecta.cohort.measures import canonical_name, header_key
from trajecta.reading.files import Cells, Table
from trajecta.reading.findings import READ, Findings

SUBJECT_IN_PATH = "participant_id"
_WAVE_ENDING = re.compile(r"(.+?)(_?(?:w|wave|v|visit|t|m|y|ses|fu)?_?\d+|_bl|_baseline)")


@dataclass(frozen=True)
class Layout:
    """Tables that share a header, before their rows are loaded."""

    tables: Sequence[Table]
    headers: dict[str, str]  # key: header, without the wave's ending
    positions: dict[str, dict[str, list[int]]]  # key: wave ("" for none): columns
    waves: tuple[str, ...]

    @property
    def path(self) -> Path:
        return self.tables[0].path


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, Cells]  # by key
    places: Ints


def layouts(tables: Iterable[Table], time_keys: Set[str], known: Set[str]) -> list[Layout]:
    alike: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        alike.setdefault(table.keys, []).append(table)
    return [_layout(group, time_keys, known) for group in alike.values()]


def _layout(tables: list[Table], time_keys: Set[str], known: Set[str]) -> Layout:
    """A table is wide if its times are columns such as age_w1 and age_w2. They name the waves."""
    first = tables[0]
    names = [canonical_name(header) for header in first.header]
    endings = []
    if time_keys.isdisjoint(first.keys):
        matches = filter(None, map(_WAVE_ENDING.fullmatch, names))
        endings = [match[2] for match in matches if header_key(match[1]) in time_keys]
    if not any(ending[-1].isdigit() for ending in endings):
        endings = []  # a lone age_bl is a baseline's age
    endings = sorted(set(endings), key=lambda ending: (-len(ending), ending))
    headers: dict[str, str] = {}
    positions: dict[str, dict[str, list[int]]] = {}
    for position, (header, name, key) in enumerate(
        zip(first.header, names, first.keys, strict=True)
    ):
        wave = next((end for end in endings if name.endswith(end) and key not in known), "")
        if wave:
            header = name.removesuffix(wave)
            key = header_key(header)
        if key:
            headers.setdefault(key, header)
            positions.setdefault(key, {}).setdefault(wave, []).append(position)
    if first.path.name.endswith("_sessions.tsv"):
        headers.setdefault(header_key(SUBJECT_IN_PATH), SUBJECT_IN_PATH)
    return Layout(tables, headers, positions, tuple(endings))


def load_sheet(layout: Layout, keys: Set[str], findings: Findings) -> Sheet:
    """The columns with these keys."""
    held = {key: waves for key, waves in layout.positions.items() if key in keys}
    positions = sorted({at for waves in held.values() for same in waves.values() for at in same})
    loaded = [table.load(positions or [0], findings) for table in layout.tables]
    cells = {
        position: _stacked([columns[index] for columns, _ in loaded])
        for index, position in enumerate(positions)
    }
    places = np.concatenate([places for _, places in loaded])
    columns = {}
    for key, waves in held.items():
        for first, *others in waves.values():
            if not all(cells[first].equals(cells[other]) for other in others):
                spellings = " and ".join(layout.tables[0].header[at] for at in (first, *others))
                message = f"the columns {spellings} have one meaning but differ. Remove one."
                findings.refuse_file(layout.path, message, canonical_name(layout.headers[key]))
        absent = pa.chunked_array([pa.nulls(len(places), pa.string())])
        found = [waves.get(wave) or waves.get("") for wave in layout.waves or ("",)]
        columns[key] = _stacked([cells[at[0]] if at else absent for at in found])
    for key in keys - held.keys():
        subjects = [table.path.name.removesuffix("_sessions.tsv") for table in layout.tables]
        owners = pa.array(np.repeat(subjects, [len(rows) for _, rows in loaded]), pa.string())
        columns[key] = pa.chunked_array([owners] * max(len(layout.waves), 1))
    places = np.tile(places, len(layout.waves) or 1)
    findings.count(READ, visits=len(places))
    return _without_empty_rows(Sheet(columns, places), findings)


def _stacked(parts: Sequence[Cells]) -> Cells:
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)


def _without_empty_rows(sheet: Sheet, findings: Findings) -> Sheet:
    if not sheet.columns or not all(cells.null_count for cells in sheet.columns.values()):
        return sheet
    held = reduce(pc.or_, map(pc.is_valid, sheet.columns.values())).to_numpy()
    findings.count("empty rows", visits=np.count_nonzero(~held))
    columns = {key: cells.filter(held) for key, cells in sheet.columns.items()}
    return Sheet(columns, sheet.places[held])
