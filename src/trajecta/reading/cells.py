"""One column's cells to text, labels, days or numbers, with every change counted."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.labels import label_key
from trajecta.cohort.measures import is_never_zero
from trajecta.cohort.writing import FORMULA_START
from trajecta.reading.dates import (
    EPOCH,
    TIME_OF_DAY,
    AmbiguousDateError,
    DateOrder,
    DateOrigin,
    UnknownOriginError,
    are_years,
    is_partial,
    orders_shown,
    read_day,
)
from trajecta.reading.files import NONE, Cells
from trajecta.reading.findings import MAPPING_HINT, Findings
from trajecta.reading.mapping import COVARIATE, Cell
from trajecta.reading.missing_codes import extremes_of
from trajecta.reading.numbers import Marks, Reading, is_blank, read_numbers

CODED_MISSING = "codes for a missing value, read as missing"
ZERO_SIZES = "zeros for an absent structure, read as missing"
_CORRECT = (
    f"Correct it or, if it is a code for a missing value, list it under `missing` {MAPPING_HINT}."
)
_LABEL_HINTS = {
    "diagnosis": " A study with stages of its own lists them under `stages`. A label for a death "
    "means null, and gives `death_age: {from: AGE, where: {DIAGNOSIS: [LABEL]}}`.",
    "event": " A code may mean `event`, `censored` or, where it competes with the event, `death`.",
}
MAX_VALUE = float(np.finfo(np.float32).max)


def is_among(cells: Cells, labels: Collection[Cell]) -> Mask:
    """Which cells hold one of the labels, however spelled. With no labels, which hold anything."""
    text, keys = cells.cast(pa.string()), set(map(label_key, labels))
    distinct = text.unique().drop_null().to_pylist()
    chosen = [
        cell for cell in distinct if (label_key(cell) in keys if keys else not is_blank(cell))
    ]
    found: Mask = pc.is_in(text, pa.array(chosen, pa.string())).to_numpy()
    return found


@dataclass(frozen=True)
class Field:
    """The cells of one column of a file, on their way to the canonical column `name`."""

    name: str
    cells: Cells
    places: Ints
    missing: tuple[Cell, ...]
    findings: Findings

    @property
    def title(self) -> str:
        return self.name.removeprefix(COVARIATE)

    def refuse(self, wrong: Mask, message: str) -> None:
        rows = np.flatnonzero(wrong)
        self.findings.refuse(self.places[rows], message, self.name, lambda at: self.cells[rows[at]])

    def count(self, changed: Mask, what: str) -> None:
        self.findings.count(what, self.name, values=np.count_nonzero(changed))

    def ids(self) -> pd.Series:
        """Exactly as written, but for spaces around them and a spreadsheet's apostrophe."""
        cells = self.cells
        if cells.type == pa.float64() and pc.all(pc.equal(pc.floor(cells), cells)).as_py():
            cells = cells.cast(pa.decimal256(76, 0))  # as a float, a long id would be 1.2e+10
        text = cells.cast(pa.large_string())
        if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
            text = pc.ascii_trim_whitespace(text)
        else:
            text = pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")
            text = pc.replace_substring_regex(text, r"\p{Zs}", " ")  # such as a no-break space
        if pc.any(pc.starts_with(text, "'")).as_py():
            text = pc.replace_substring_regex(text, f"^'({FORMULA_START})", r"\1")
        if any(b"+" in chunk.buffers()[2].to_pybytes() for chunk in text.chunks):
            rounded = pc.match_substring_regex(text, r"^\d[.,]\d+[eE]\+\d+$").fill_null(False)
            self.refuse(
                rounded.to_numpy(),
                "is an id that a spreadsheet has rounded, which can make two people one. Export "
                "it again with the column as text.",
            )
        ids: pd.Series = pd.Series(text, dtype="str")
        is_whole = pc.min(pc.binary_length(text)).as_py() and pc.index(text, NONE).as_py() < 0
        return ids if is_whole else ids.mask(ids.isin(["", NONE]))

    def texts(self, spell: Callable[[str], str | None]) -> pd.Series:
        """Each cell as `spell` gives it."""
        has_none = self.name.startswith(COVARIATE)
        spelled = [
            None if self._is_absent(cell, has_none) else spell(cell) for cell in self._distinct
        ]
        self._count_codes()
        return pd.Series(pa.array([*spelled, None], pa.string()).take(self._codes), dtype="str")

    def labelled(self, labels: dict[str, float], refuse_others: bool) -> Floats:
        """What each cell stands for, by `labels`, whose keys are `label_key`s."""
        has_none = label_key(NONE) in labels
        keys = [
            None if self._is_absent(cell, has_none) else label_key(cell) for cell in self._distinct
        ]
        values = self._spread([labels.get(key or "", np.nan) for key in keys], np.nan)
        unknown = [key is not None and key not in labels for key in keys]
        if refuse_others and any(unknown):
            known = ", ".join(key for key, value in labels.items() if not np.isnan(value))
            self.refuse(
                self._spread(unknown, False),
                f"is none of the labels for {self.title} ({known}). Correct it, or give its "
                f"meaning under `labels` {MAPPING_HINT}.{_LABEL_HINTS.get(self.name, '')}",
            )
        self._count_codes()
        void = [key is not None and np.isnan(labels.get(key, np.nan)) for key in keys]
        self._count_cells(void, f"labels that give no {self.title}, read as missing")
        return values

    def orders_shown(self) -> set[DateOrder]:
        return orders_shown(self._distinct) if self._iso_days is None else set()

    def days(self, order: DateOrder | None, origin: DateOrigin | None) -> Floats:
        """Each date as a day number."""
        if self._iso_days is not None:
            if not any(isinstance(code, str) for code in self.missing):
                return self._iso_days
            self._count_codes()
            coded = self._spread(list(map(self._is_code, self._distinct)), False)
            return np.where(coded, np.nan, self._iso_days)
        if origin and are_years(cell for cell in self._distinct if not self._is_absent(cell)):
            origin = None
        days, faults = np.full(len(self._distinct), np.nan), [""] * len(self._distinct)
        for at, cell in enumerate(self._distinct):
            try:
                if not self._is_absent(cell):
                    days[at] = read_day(cell, order, self.name, origin)
            except UnknownOriginError:
                faults[at] = (
                    "is a count of days whose origin is unclear: SAS and Stata count from 1960, R "
                    "from 1970 and spreadsheets from 1900. Write dates as YYYY-MM-DD, or set "
                    f"`date_origin` to sas, stata, r or spreadsheet {MAPPING_HINT}."
                )
            except AmbiguousDateError:
                faults[at] = (
                    "is ambiguous: nothing settles whether the day or the month comes first. Write "
                    "dates as YYYY-MM-DD, or set date_order to day_first or month_first."
                )
            except ValueError:
                faults[at] = f"is not a {order + ' ' if order else ''}date. Write it as YYYY-MM-DD."
        for fault in sorted(set(filter(None, faults))):
            self.refuse(self._spread([found == fault for found in faults], False), fault)
        self._count_codes()
        partial = np.array(list(map(is_partial, self._distinct)), dtype=bool) & ~np.isnan(days)
        self._count_cells(partial.tolist(), "dates completed with a century, month or day")
        return np.append(days, np.nan)[self._codes]

    def numbers(self, marks: Marks, limits: tuple[float, float] | None) -> Floats:
        """Each cell's value. One outside the `limits` is refused."""
        low, high = limits or (-np.inf, np.inf)
        values, readings = read_numbers(self.cells, marks)
        if high < 1000 and Reading.AMBIGUOUS in readings:  # no mark can be for thousands
            values, readings = read_numbers(self.cells, Marks(".,"))
        if readings.any():
            if self.missing:
                coded = is_among(self.cells, self.missing) & (readings != Reading.PLAIN)
                self.count(coded, CODED_MISSING)
                values, readings = np.where(coded, np.nan, values), readings * ~coded
            self.count(readings == Reading.BOUND, "values such as <200, read as their bound")
            self.refuse(readings == Reading.NOT_A_NUMBER, f"is not a number. {_CORRECT}")
            self.refuse(
                readings == Reading.AMBIGUOUS,
                "is ambiguous: nothing settles whether the mark is for decimals or thousands. "
                "Save the file with one decimal mark and no thousands marks.",
            )
        if self.missing:
            coded = np.isin(values, list(_numbers_among(self.missing)))
            self.count(coded, CODED_MISSING)
            values = np.where(coded, np.nan, values)
        if is_never_zero(self.title) and (zero := values == 0).any():
            self.count(zero, ZERO_SIZES)
            values = np.where(zero, np.nan, values)
        impossible = (values < max(low, -MAX_VALUE)) | (values > min(high, MAX_VALUE))
        if impossible.any():
            span = f" ({low:g} to {high:g})" if np.isfinite(high) else ""
            self.refuse(impossible, f"is not a possible {self.title}{span}. {_CORRECT}")
            values = np.where(impossible, np.nan, values)
        return values

    def note_extremes(self, values: Floats) -> None:
        """Keep what `refuse_likely_codes` needs to know of these values."""
        self.findings.extremes.append((self.name, extremes_of(values, self.places)))

    @cached_property
    def _distinct(self) -> list[str]:
        """Each different cell once, trimmed, and without the time of day if it is a date."""
        cells = self._encoded.dictionary.to_pylist()
        return [unicodedata.normalize("NFKC", cell).strip() for cell in cells]

    @cached_property
    def _iso_days(self) -> Floats | None:
        """Where every date is YYYY-MM-DD, which Arrow reads far more quickly."""
        try:
            text = self.cells.cast(pa.string())
            text[:1000].cast(pa.date32())  # a cast that fails is slow
            days: Floats = text.cast(pa.date32()).cast(pa.int32()).cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None
        return days + EPOCH

    @cached_property
    def _encoded(self) -> Cells:
        text = self.cells.cast(pa.string())
        if self.name.endswith("date") and pc.any(pc.match_substring(text, ":")).as_py():
            text = pc.replace_substring_regex(text, TIME_OF_DAY, "")
        return text.combine_chunks().dictionary_encode()

    @cached_property
    def _codes(self) -> Ints:
        """Into `_distinct`, or just beyond it for an empty cell."""
        codes: Ints = self._encoded.indices.fill_null(len(self._distinct)).to_numpy()
        return codes

    def _spread(self, each: list[float] | list[bool], empty: float) -> Array:
        return np.array([*each, empty])[self._codes]

    def _is_code(self, cell: str) -> bool:
        return bool(self.missing) and label_key(cell) in map(label_key, self.missing)

    def _is_absent(self, cell: str, has_none: bool = False) -> bool:
        """With `has_none`, None is a label, as in a severity of None, Mild or Severe."""
        is_label = has_none and cell.title() == NONE
        return (is_blank(cell) and not is_label) or self._is_code(cell)

    def _count_codes(self) -> None:
        self._count_cells(list(map(self._is_code, self._distinct)), CODED_MISSING)

    def _count_cells(self, chosen: list[bool], what: str) -> None:
        """Count the cells that hold the `chosen` among `_distinct`."""
        if any(chosen):
            self.count(self._spread(chosen, False), what)


def _numbers_among(codes: Iterable[Cell]) -> Iterator[float]:
    for code in codes:
        with suppress(ValueError):
            yield float(code)


def plain_label(cell: str) -> str:
    """With single spaces, and without the apostrophe that guards a formula."""
    return re.sub(f"^'({FORMULA_START})", r"\1", " ".join(cell.split()))


def visit_code(cell: str) -> str:
    """One spelling for M06 and m06, and for ses-01, 01 and 1."""
    return label_key(re.sub("^ses[-_]?", "", cell.casefold()))
