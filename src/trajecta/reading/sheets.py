"""A layout's cells, loaded as one row a visit: like tables stacked, and wide ones made long."""

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajecta.arrays import Ints, Mask
from trajecta.cohort.measures import canonical_name, header_key
from trajecta.reading.cells import is_among
from trajecta.reading.files import Cells
from trajecta.reading.findings import READ, Findings
from trajecta.reading.layouts import NO_ENDING, Layout
from trajecta.reading.mapping import Format


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, Cells]  # by key
    places: Ints

    def keeping(self, rows: Mask, others: str, findings: Findings) -> "Sheet":
        """Only these rows. The rest are counted as `others`."""
        if rows.all():
            return self
        findings.count(others, visits=np.count_nonzero(~rows))
        columns = {key: cells.filter(rows) for key, cells in self.columns.items()}
        return Sheet(columns, self.places[rows])


def load_sheet(layout: Layout, keys: Set[str], format: Format, findings: Findings) -> Sheet:
    """The columns with these keys, less the rows that are empty or that the format filters out."""
    filters = [
        (header_key(header), labels, keep)
        for keep, section in ((True, format.keep_rows), (False, format.exclude_rows))
        for header, labels in section.items()
        if header_key(header) in layout.positions
    ]
    sheet = _load(layout, {*keys, *(key for key, _, _ in filters)}, findings)
    in_waves = [key for key in sheet.columns if layout.waves and not layout.is_given_once(key)]
    sheet = _without_empty_rows(sheet, in_waves or sheet.columns.keys(), findings)
    for key, labels, keep in filters:
        cells = sheet.columns[key]
        rows = is_among(cells, labels) | ~is_among(cells, ()) if keep else ~is_among(cells, labels)
        sheet = sheet.keeping(rows, f"rows excluded by {layout.headers[key]}", findings)
    return sheet


def _load(layout: Layout, keys: Set[str], findings: Findings) -> Sheet:
    held = {key: waves for key, waves in layout.positions.items() if key in keys}
    positions = sorted({at for waves in held.values() for same in waves.values() for at in same})
    loaded = [table.load(positions or [0], findings) for table in layout.tables]
    cells = {
        position: _stacked([columns[index] for columns, _ in loaded])
        for index, position in enumerate(positions)
    }
    places = np.concatenate([places for _, places in loaded])
    is_data = ~_repeats_of_header(cells, layout.tables[0].header, len(places))
    columns = {}
    for key, waves in held.items():
        for first, *others in waves.values():
            if not all(cells[first].equals(cells[other]) for other in others):
                spellings = " and ".join(layout.tables[0].header[at] for at in (first, *others))
                message = f"the columns {spellings} have one meaning but differ. Rename one."
                findings.refuse_file(layout.path, message, canonical_name(layout.headers[key]))
        parts = []
        for wave in layout.waves or (NO_ENDING,):
            if at := waves.get(NO_ENDING if layout.is_given_once(key) else wave):
                parts.append(cells[at[0]])
            else:
                filler = "0" if wave == NO_ENDING and key in layout.offsets else None
                parts.append(
                    pa.chunked_array([pa.repeat(pa.scalar(filler, "string"), len(places))])
                )
        columns[key] = _stacked(parts)
    for key in keys - held.keys():
        subjects = [table.path.name.removesuffix("_sessions.tsv") for table in layout.tables]
        owners = pa.array(np.repeat(subjects, [len(rows) for _, rows in loaded]), pa.string())
        columns[key] = pa.chunked_array([owners] * max(len(layout.waves), 1))
    places = np.tile(places, len(layout.waves) or 1)
    findings.count(READ, visits=len(places))
    is_data = np.tile(is_data, len(layout.waves) or 1)
    return Sheet(columns, places).keeping(is_data, "rows that repeat the header", findings)


def _repeats_of_header(cells: dict[int, Cells], header: Sequence[str], rows: int) -> Mask:
    """Exports that were joined end to end each bring their header."""
    repeats = np.full(rows, len(cells) > 1)
    for position, column in cells.items():
        if not repeats.any():
            break
        is_text = column.type == pa.string()
        repeats &= is_text and pc.equal(column, header[position]).fill_null(False).to_numpy()
    return repeats


def _stacked(parts: Sequence[Cells]) -> Cells:
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)


def _without_empty_rows(sheet: Sheet, keys: Collection[str], findings: Findings) -> Sheet:
    columns = [sheet.columns[key] for key in keys]
    if not columns or not all(cells.null_count for cells in columns):
        return sheet
    held = reduce(pc.or_, map(pc.is_valid, columns)).to_numpy()
    return sheet.keeping(held, "empty rows", findings)
