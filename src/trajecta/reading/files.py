"""A table opened as far as its header, and the limits on what is read."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from trajecta.arrays import Ints
from trajecta.cohort.measures import header_key
from trajecta.reading.findings import Findings, Problem, ReadingError

MAX_BYTES = 2 * 10**9  # of text, Parquet or genotypes, a file or a folder
MAX_CELLS = 5 * 10**8  # of a packed file, which can be far smaller than its contents
CELL_BYTES = 8  # what an unpacked cell is counted as, besides its text
MAX_COLUMNS = 20_000
BLANKS = (
    *("", " ", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", ".", "-"),
    *("#N/A", "#NULL!", "<NA>", "NaT"),
)
NONE = "None"  # blank too, except as a stage or a category

Cells = Any  # a pyarrow ChunkedArray
Loader = Callable[[Sequence[int], Findings], tuple[list[Cells], Ints]]


@dataclass(frozen=True)
class Table:
    """`load(positions, findings)` gives those columns, and each row's place."""

    path: Path
    header: tuple[str, ...]
    load: Loader
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # key: code: label

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(header_key, self.header))


def unreadable(path: Path, message: str) -> ReadingError:
    return ReadingError([Problem(str(path), message)])


def require_within(path: Path, size: int, limit: int, unit: str = "bytes") -> None:
    if size > limit:
        raise unreadable(
            path,
            f"has {size:,} {unit}, and the limit is {limit:,}. Export a copy with only the "
            "columns that are needed, or split the people between files.",
        )


def require_unpacked(path: Path, size: int, limit: int | None) -> None:
    require_within(path, size, limit or size, "bytes once unpacked")


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise unreadable(path, "there is no such file.")
    require_within(path, path.stat().st_size, MAX_BYTES)
    return path.read_bytes()


def as_utf8(content: bytes) -> bytes:
    if content.isascii():
        return content
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of each binary file
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode()
