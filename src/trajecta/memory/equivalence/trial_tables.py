"""Tables of trials as text: the plain layout, and the files that PyMTS writes."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trajecta.arrays import Ints
from trajecta.cohort.labels import label_key
from trajecta.cohort.measures import header_key
from trajecta.errors import UserError, first_few
from trajecta.memory.equivalence.responses import NONE
from trajecta.reading.cells import Field
from trajecta.reading.containers import open_tables
from trajecta.reading.delimited import delimited_table
from trajecta.reading.files import Table, unreadable
from trajecta.reading.findings import Findings
from trajecta.reading.numbers import marks_shown

Source = str | Path | pd.DataFrame
Headers = Mapping[str, Sequence[str]]  # a column: the headers that it may have

PLAIN: Headers = {
    "participant": ("participant", "participant_id", "subject", "subject_id", "id"),
    "stage": ("stage", "phase"),
    "sample": ("sample",),
    "comparisons": ("comparisons",),
    "choice": ("choice", "response"),
    "group": ("group",),
    "trial": ("trial",),
    "correct": ("correct",),
    "feedback": ("feedback",),
}
PYMTS: Headers = {
    **PLAIN,
    "stage": ("Block",),
    "comparisons": ("Comps",),
    "choice": ("Selcted_Comp", "Selected_Comp"),
    "trial": ("Total_Trial",),
    "correct": ("Accuracy",),
    "sound": ("Sample_Sound",),
}
ONE_COMPARISON = re.compile(r"comp(arison)?\d+")  # where each has a column of its own
REQUIRED = ("participant", "stage", "sample", "comparisons", "choice")
UNKNOWN = -2  # in place of a stimulus or a stage


class TrialRows:
    """Trials as text, with the means to refuse some by file and row."""

    def __init__(self, frame: pd.DataFrame, findings: Findings) -> None:
        self.frame, self._findings = frame, findings

    def refuse(self, wrong: Any, column: str, message: str) -> None:
        refused = self.frame[np.asarray(wrong)]
        cells = refused[column].astype(object).fillna("").to_numpy()
        self._findings.refuse(refused["place"].to_numpy(), message, column, cells.__getitem__)

    def distinct(self, column: str) -> tuple[Ints, list[str]]:
        """Each row's position among the column's distinct cells, and those cells."""
        codes, cells = pd.factorize(self.frame[column].fillna(""))
        return codes, list(cells)

    def convert(self, column: str, read: Callable[[str], int]) -> Ints:
        codes, cells = self.distinct(column)
        return np.array(list(map(read, cells)))[codes]

    def flags(self, column: str, words: Mapping[str, int] | None = None) -> Ints:
        """1 for yes, 0 for no and NONE for an empty cell."""
        meanings = {"1": 1, "y": 1, "0": 0, "n": 0, "": NONE, **(words or {})}
        flags = self.convert(column, lambda cell: meanings.get(label_key(cell), UNKNOWN))
        self.refuse(flags == UNKNOWN, column, "is not 1 or 0, or yes or no.")
        return flags


def load_rows(sources: Sequence[Source], groups: Source | None, findings: Findings) -> TrialRows:
    """Every source's trials, one participant after another and each one's in order."""
    frame = _trial_frame(sources, findings)
    if groups is not None:
        frame["group"] = frame["participant"].map(_read_groups(groups, findings)).astype("str")
    _check_participants(TrialRows(frame, findings), needs_groups=groups is not None)
    findings.raise_problems()
    order = np.lexsort((frame["trial"].fillna(0), pd.factorize(frame["participant"])[0]))
    return TrialRows(frame.iloc[order], findings)


def _tables(source: Source) -> list[Table]:
    known = {header_key(name) for names in (*PLAIN.values(), *PYMTS.values()) for name in names}
    if isinstance(source, pd.DataFrame):
        return [delimited_table(Path("DataFrame"), source.to_csv(index=False).encode(), known)]
    return open_tables(Path(source), known)


def _positions(table: Table, headers: Headers) -> dict[str, int]:
    positions = {}
    for column, names in headers.items():
        if key := next((key for key in map(header_key, names) if key in table.keys), None):
            if table.keys.count(key) > 1:
                raise unreadable(table.path, f"has two columns for {column}. Remove one.")
            positions[column] = table.keys.index(key)
    if "comparisons" in headers and "comparisons" not in positions:
        apart = {key: at for at, key in enumerate(table.keys) if ONE_COMPARISON.fullmatch(key)}
        if len(apart) > 1:
            positions |= apart
    return positions


def _load(
    table: Table, headers: Headers, required: Sequence[str], findings: Findings
) -> pd.DataFrame:
    """The columns that the table has, without empty rows or repeats of the header."""
    positions = _positions(table, headers)
    apart = [column for column in positions if column not in headers]
    present = [*positions, "comparisons"] if apart else positions
    if missing := [headers[column][0] for column in required if column not in present]:
        needed = ", ".join(headers[column][0] for column in required)
        raise unreadable(
            table.path,
            f"has no column {' or '.join(missing)}. It needs {needed}, and its header is: "
            f"{first_few([header[:40] for header in table.header], 12)}.",
        )
    columns, places = table.load(list(positions.values()), findings)
    findings.headers |= {column: table.header[at] for column, at in positions.items()}
    cells = dict(zip(positions, columns, strict=True))
    numbers = cells.pop("trial", None)
    frame = pd.DataFrame(
        {name: Field(name, each, places, (), findings).ids() for name, each in cells.items()}
    )
    is_header = frame[required[-1]] == table.header[positions[required[-1]]]
    kept = (frame.notna().any(axis=1) & ~is_header).to_numpy()
    if apart:
        shown = frame[apart[0]].str.cat(frame[apart[1:]], sep=" ", na_rep="").str.strip()
        frame = frame.drop(columns=apart).assign(comparisons=shown.mask(shown == ""))
    frame = frame.assign(place=places)[kept]
    if numbers is not None and kept.any():
        trials = Field("trial", numbers.filter(kept), places[kept], (), findings)
        frame["trial"] = trials.numbers(marks_shown([trials.cells]), None)
    return frame


def _trial_frame(sources: Sequence[Source], findings: Findings) -> pd.DataFrame:
    frames: list[pd.DataFrame] = []
    for source in sources:
        tables = _tables(source)
        # A workbook or folder may also hold notes, or the table of groups.
        with_trials = [t for t in tables if {"sample", "comparisons", "comps"} & set(t.keys)]
        for table in with_trials or tables[:1]:
            is_pymts = bool({"comps", "selctedcomp"} & set(table.keys))
            frame = _load(table, PYMTS if is_pymts else PLAIN, REQUIRED[is_pymts:], findings)
            if "participant" not in frame:
                frame["participant"] = table.path.stem  # as PyMTS names its files
            frames.append(frame.assign(table=len(frames)))
    if not any(map(len, frames)):
        findings.raise_problems()
        raise UserError("There are no trials to fit: give a table with rows below its header.")
    frame = pd.concat(frames, ignore_index=True).reindex(columns=[*PYMTS, "place", "table"])
    return frame.astype(dict.fromkeys(PYMTS, "str") | {"trial": "float"})


def _read_groups(source: Source, findings: Findings) -> "pd.Series[str]":
    headers = {column: PLAIN[column] for column in ("participant", "group")}
    frame = _load(_tables(source)[0], headers, list(headers), findings)
    frame = frame.drop_duplicates(list(headers))
    twice = frame["participant"].duplicated()
    TrialRows(frame, findings).refuse(twice, "participant", "is in two groups. Keep one.")
    return frame[~twice].set_index("participant")["group"]


def _check_participants(rows: TrialRows, needs_groups: bool) -> None:
    frame = rows.frame
    for column in REQUIRED[:-1]:
        rows.refuse(frame[column].isna(), column, "is empty. Fill it in, or remove the row.")
    frame["group"] = frame["group"].groupby(frame["group"].str.casefold()).transform("first")
    by_person = frame.groupby("participant", sort=False)
    is_first = ~frame["participant"].duplicated()
    rows.refuse(
        is_first & frame["participant"].str.casefold().duplicated(),
        "participant",
        "differs from another id only in case. Spell each participant's id one way.",
    )
    if needs_groups or frame["group"].notna().any():
        # As typed by hand, a group may be named on a participant's first row only.
        groups = by_person["group"].transform("nunique")
        rows.refuse(is_first & (groups == 0), "participant", "has no group. Give everyone one.")
        rows.refuse(
            is_first & (groups > 1),
            "participant",
            "is in two groups. Spell each group one way, and give each participant their own id.",
        )
        frame["group"] = by_person["group"].transform("first")
    numbered = by_person["trial"].transform("count") > 0
    rows.refuse(numbered & frame["trial"].isna(), "trial", "is empty. Number every trial.")
    rows.refuse(
        frame["trial"].notna() & frame.duplicated(["participant", "trial"]),
        "participant",
        "repeats a trial number. Give each participant an id of their own, and number their "
        "trials through the whole experiment or leave that column out.",
    )
    rows.refuse(
        is_first & ~numbered & (by_person["table"].transform("nunique") > 1),
        "participant",
        "is in two tables. Number the trials in a column `trial`, or give each an id.",
    )
