"""A large table read as runs of whole people, so that memory does not grow with the file.

Blocks of rows are converted in the file's order, and then dealt out by ranges of ids. What waits
is kept in a temporary file that has no name, so that no other program can open it.
"""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from trajecta.cohort.table import Cohort
from trajecta.reading.containers import table_blocks
from trajecta.reading.request import Request
from trajecta.reading.study import Study
from trajecta.reading.tables import known_keys, named_format

IDS_SAMPLED = 200  # from each block, to find ranges of ids that hold about a block's rows each


@dataclass(frozen=True)
class Parts:
    """Runs of whole people, in the order of their ids. It can be gone through more than once."""

    cohorts: Sequence[Callable[[], Cohort]]  # each loads one
    left: dict[str, str]  # header: why it was not read

    def __len__(self) -> int:
        return len(self.cohorts)

    def __iter__(self) -> Iterator[Cohort]:
        return (load() for load in self.cohorts)


@contextmanager
def read_in_parts(path: Path, request: Request) -> Iterator[Parts]:
    """The same people, order and problems as reading it whole. `request` must list the measures.

    A folder, a workbook, and visits that come with scans or genotypes are read as one part.
    """
    known = known_keys(named_format(request))
    first = [] if request.scans or request.genotypes else list(islice(table_blocks(path, known), 1))
    study = Study(path, request, first)
    if not first:
        whole = study.read()
        yield Parts([lambda: whole.cohort], whole.left)
        return
    with tempfile.TemporaryFile() as file:
        blocks, ids, settled = _convert(study, path, known, file)
        if not settled:  # a later block showed the order of dates that an earlier one needed
            conventions, study = study.reader.conventions, Study(path, request, first)
            study.reader.conventions.update(conventions)
            blocks, ids, _ = _convert(study, path, known, file)
        stored = []
        for pieces in _by_person(blocks, ids, file):
            rows = pd.concat([_fetch(file, piece) for piece in pieces], ignore_index=True)
            if people := study.assemble([rows], []):
                stored.append(_store(file, people))
        del rows, people
        study.raise_problems()

        def load(start: int) -> Cohort:
            return study.describe(_fetch(file, start)).cohort

        yield Parts([partial(load, start) for start in stored], study.findings.left)


def _convert(
    study: Study, path: Path, known: set[str], file: IO[bytes]
) -> tuple[list[int], list[str], bool]:
    """Where each block's frame is stored, a sample of ids, and whether all were read alike."""
    blocks, ids, orders = [], [], set()
    for table in table_blocks(path, known):
        (frame,) = study.reader.visit_frames([table])
        blocks.append(_store(file, frame))
        ids += frame["subject"].iloc[:: len(frame) // IDS_SAMPLED + 1].tolist()
        orders |= {frozenset(each.date_orders) for each in study.reader.conventions.values()}
    return blocks, ids, len(orders) < 2


def _by_person(blocks: list[int], ids: list[str], file: IO[bytes]) -> list[list[int]]:
    """For each range of ids in order, where the pieces that hold its rows are stored."""
    ordered = sorted(ids)
    bounds = sorted({ordered[len(ids) * n // len(blocks)] for n in range(1, len(blocks)) if ids})
    parts: list[list[int]] = [[] for _ in range(len(bounds) + 1)]
    for block in blocks:
        frame = _fetch(file, block)
        # A stable sort puts each bound just before the ids of the range that it starts.
        both = pd.concat([pd.Series(bounds, dtype="str"), frame["subject"]], ignore_index=True)
        order = both.argsort(kind="stable").to_numpy() - len(bounds)
        for number, rows in enumerate(np.split(order, np.flatnonzero(order < 0))):
            if (rows >= 0).any() or not number:
                parts[number].append(_store(file, frame.take(np.sort(rows[rows >= 0]))))
    return [pieces for pieces in parts if pieces]


def _store(file: IO[bytes], value: object) -> int:
    start = file.seek(0, os.SEEK_END)
    pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
    return start


def _fetch(file: IO[bytes], start: int) -> Any:
    file.seek(start)
    return pickle.load(file)
