"""Participants' trials from tables: the plain layout, and the files that PyMTS writes."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from trajecta.arrays import Array, Ints
from trajecta.cohort.labels import label_key
from trajecta.cohort.measures import header_key, name_key
from trajecta.errors import UserError, first_few
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.responses import MAX_CHOICES, NONE, Responses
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
REQUIRED = ("participant", "stage", "sample", "comparisons", "choice")
UNKNOWN = -2  # in place of a stimulus or a stage

_FILE_ENDING = re.compile(r"\.(png|jpe?g|bmp|gif|svg|wav|mp3|ogg)\b", re.IGNORECASE)


def read_trials(
    sources: Sequence[Source], protocol: Protocol, groups: Source | None = None
) -> tuple[Responses, list[str]]:
    """The trials in files, folders or DataFrames, and notes on how they were read.

    `groups` is a table of `participant` and `group`, for trials that do not name their groups.
    """
    findings = Findings()
    frame = _trial_frame(sources, findings)
    if groups is not None:
        frame["group"] = frame["participant"].map(_read_groups(groups, findings)).astype("str")
    rows = _Rows(frame, findings)
    _check_participants(rows, needs_groups=groups is not None)
    findings.raise_problems()

    people, ids = pd.factorize(frame["participant"])
    order = np.lexsort((frame["trial"].fillna(0), people))
    rows = _Rows(frame.iloc[order], findings)
    starts = np.searchsorted(people[order], np.arange(len(ids) + 1))
    tested = protocol.with_test()
    samples, comparisons, choices = _stimuli(rows, protocol)
    findings.raise_problems()
    stages, notes = _stages(rows, starts, tested, has_own_test=tested is protocol)
    _check_training(rows, tested, stages, samples, comparisons)
    findings.raise_problems()

    group_of = rows.frame["group"].fillna("").to_numpy(str)[starts[:-1]]
    trials = stages, samples, comparisons, choices, _feedback(rows, tested, stages)
    responses = Responses(tested, ids.to_numpy(str), group_of, starts, *trials)
    _check_responses(rows, responses)
    findings.raise_problems()
    skips = rows.frame["trial"].groupby(responses.participants).diff() > 1
    if count := len(np.unique(responses.participants[skips])):
        notes.append(
            f"Trial numbers skip for {count:,} of the participants. What they learned on a trial "
            "that is not in the table is left out of the fit."
        )
    return responses, notes


class _Rows:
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

    def flags(self, column: str) -> Ints:
        """1 for yes, 0 for no and NONE for an empty cell."""
        meanings = {"1": 1, "y": 1, "0": 0, "n": 0, "": NONE}
        flags = self.convert(column, lambda cell: meanings.get(label_key(cell), UNKNOWN))
        self.refuse(flags == UNKNOWN, column, "is not 1 or 0, or yes or no.")
        return flags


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
    return positions


def _load(
    table: Table, headers: Headers, required: Sequence[str], findings: Findings
) -> pd.DataFrame:
    """The columns that the table has, without empty rows or repeats of the header."""
    positions = _positions(table, headers)
    if missing := [headers[column][0] for column in required if column not in positions]:
        needed = ", ".join(headers[column][0] for column in required)
        raise unreadable(
            table.path,
            f"has no column {' or '.join(missing)}. It needs {needed}, and its header is: "
            f"{first_few([header[:40] for header in table.header], 12)}.",
        )
    columns, places = table.load(list(positions.values()), findings)
    findings.headers |= {column: table.header[at] for column, at in positions.items()}
    fields = zip(positions, columns, strict=True)
    frame = pd.DataFrame(
        {name: Field(name, cells, places, (), findings).ids() for name, cells in fields}
    )
    is_header = frame[required[-1]] == table.header[positions[required[-1]]]
    return frame.assign(place=places)[frame.notna().any(axis=1) & ~is_header]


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
            if "trial" in frame:
                cells = pa.chunked_array(
                    [pa.array(frame["trial"].tolist(), pa.string(), from_pandas=True)]
                )
                numbers = Field("trial", cells, frame["place"].to_numpy(), (), findings)
                frame["trial"] = numbers.numbers(marks_shown([cells]), None)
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
    _Rows(frame, findings).refuse(twice, "participant", "is in two groups. Keep one.")
    return frame[~twice].set_index("participant")["group"]


def _check_participants(rows: _Rows, needs_groups: bool) -> None:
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
        rows.refuse(is_first & (groups > 1), "participant", "is in two groups. Give each an id.")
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


def _stimuli(rows: _Rows, protocol: Protocol) -> tuple[Ints, Ints, Ints]:
    """Each trial's sample, comparisons and choice, as `Responses` holds them."""
    stimuli, members = protocol.stimuli, protocol.members
    positions = {name.casefold(): at for at, name in enumerate(stimuli)}
    positions |= {name: at for at, name in enumerate(stimuli)}

    def listed(cell: str) -> list[int]:
        names = re.findall(r"\w+", _FILE_ENDING.sub("", cell))
        return [positions.get(name, positions.get(name.casefold(), UNKNOWN)) for name in names]

    def single(cell: str) -> int:
        found = listed(cell) or [NONE]
        return found[0] if len(found) == 1 else UNKNOWN

    unknown = (
        f"is not among the stimuli of {protocol.name}, {stimuli[0]} to {stimuli[-1]}. "
        "Rename it, or give the protocol that these trials followed."
    )
    samples, sounds = rows.convert("sample", single), rows.convert("sound", single)
    samples = np.where(samples < 0, sounds, samples)  # a spoken sample comes with a blank picture
    rows.refuse(samples < 0, "sample", unknown)
    chosen = rows.convert("choice", single)
    rows.refuse(chosen == UNKNOWN, "choice", f"{unknown} For no response, leave it empty.")

    codes, cells = rows.distinct("comparisons")
    lists = list(map(listed, cells))
    is_known = np.array([UNKNOWN not in each for each in lists])
    is_sound = is_known & [
        len(set(each)) == len(each) > 1 and len({at // members for at in each}) == 1
        for each in lists
    ]
    rows.refuse(~is_known[codes], "comparisons", f"has one that {unknown}")
    rows.refuse(
        (is_known & ~is_sound)[codes],
        "comparisons",
        f"is not two or more different stimuli of one category, as in {' '.join(stimuli[-2:])}.",
    )
    lists = [sorted(each) if sound else [] for each, sound in zip(lists, is_sound, strict=True)]
    width = max(2, *map(len, lists))
    if len(codes) * width > MAX_CHOICES:
        raise UserError(
            f"There are {len(codes):,} trials, and the limit is {MAX_CHOICES // width:,}. "
            "Fit fewer participants at once."
        )
    comparisons = np.array([each + [NONE] * (width - len(each)) for each in lists])[codes]
    is_chosen, is_read = comparisons == chosen[:, None], is_sound[codes] & (samples >= 0)
    rows.refuse(is_read & (chosen >= 0) & ~is_chosen.any(axis=1), "choice", "was not shown.")
    is_right = (comparisons >= 0) & ((comparisons - samples[:, None]) % members == 0)
    rows.refuse(
        is_read & ~is_right.any(axis=1), "comparisons", "has no member of the sample's class."
    )
    return samples, comparisons, np.where(chosen >= 0, is_chosen.argmax(axis=1), NONE)


def _stages(
    rows: _Rows, starts: Ints, protocol: Protocol, has_own_test: bool
) -> tuple[Ints, list[str]]:
    """A stage is known by its name or, failing that, as the one after the stage before it."""
    codes, cells = rows.distinct("stage")
    labels = protocol.stage_labels
    named = {name_key(label): at for at, label in enumerate(labels)}
    named |= {label: at for at, label in enumerate(labels)}
    keys = [cell if cell in named else name_key(cell) or cell for cell in cells]
    stages = np.empty(len(codes), np.int64)
    guessed: dict[str, None] = {}
    for start, end in pairwise(starts):
        own: dict[str, int] = {}
        stage, of_code = -1, np.empty(len(cells), np.int64)
        for code in pd.unique(codes[start:end]):
            following = stage + 1 if has_own_test else min(stage + 1, len(labels) - 1)
            stage = of_code[code] = own.setdefault(keys[code], named.get(keys[code], following))
            if keys[code] not in named and stage < len(labels):
                guessed[f"{cells[code][:40]!r} as {labels[stage]}"] = None
        stages[start:end] = of_code[codes[start:end]]
    rows.refuse(
        stages >= len(labels),
        "stage",
        f"comes after the protocol's last stage. Its stages are: {first_few(labels, 20)}.",
    )
    notes = [f"Stages were matched by their order: {first_few(list(guessed), 20)}."]
    return stages.clip(max=len(labels) - 1), notes * bool(guessed)


def _check_training(
    rows: _Rows, protocol: Protocol, stages: Ints, samples: Ints, comparisons: Ints
) -> None:
    members, labels = protocol.members, protocol.stage_labels
    allowed = np.zeros((len(labels), len(protocol.stimuli), len(protocol.categories)), bool)
    for at, stage in enumerate(protocol.stages):
        allowed[at] = bool(stage.test)
        for sample, comparison, member, _ in protocol.pairs(stage):
            allowed[at, sample * members + member, comparison] = True
    wrong = ~allowed[stages, samples, comparisons[:, 0] // members]
    for at in np.unique(stages[wrong]):
        rows.refuse(
            wrong & (stages == at),
            "stage",
            f"was taken for stage {labels[at]!r} of {protocol.name}, which does not train this "
            "trial's pair. Give the protocol that these trials followed, and name its stages as "
            "they are named here.",
        )


def _feedback(rows: _Rows, protocol: Protocol, stages: Ints) -> Array:
    given = rows.flags("feedback")
    chances = np.array([stage.feedback_chance for stage in protocol.stages])[stages]
    rows.refuse(
        (given == NONE) & (chances > 0) & (chances < 1),
        "stage",
        "has reduced feedback, so the fit must know which trials had it. Add a column `feedback`.",
    )
    feedback: Array = np.where(given == NONE, chances == 1, given == 1)
    return feedback


def _check_responses(rows: _Rows, responses: Responses) -> None:
    rows.refuse(
        responses.is_test & responses.feedback,
        "stage",
        "is a test in the protocol, but these trials had feedback. Add their stage to it.",
    )
    marked = rows.flags("correct")
    rows.refuse(
        (marked >= 0) & (marked != responses.correct),
        "correct",
        "disagrees with the stimuli's names, by which a right choice has the sample's number.",
    )
    goes_back = np.diff(responses.stages, prepend=0) < 0
    goes_back[responses.starts[:-1]] = False
    rows.refuse(
        goes_back & rows.frame["trial"].isna(),
        "stage",
        "returns to an earlier stage. If the rows are in order, number them in a column `trial`.",
    )
    if (responses.choices == NONE).all():
        raise UserError("No trial has a choice, so there is nothing to fit.")
