"""A study's files, opened, recognised and read as frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from trajecta.cohort.measures import header_key, is_imaging, possible_range
from trajecta.errors import first_few
from trajecta.reading import freesurfer
from trajecta.reading.containers import Visits, open_tables
from trajecta.reading.files import Table, unreadable
from trajecta.reading.findings import MAPPING_HINT, Findings
from trajecta.reading.frames import PLACE, Conventions, measures_of, read_frame
from trajecta.reading.layouts import Layout, layouts, stray_waves
from trajecta.reading.mapping import (
    CANONICAL,
    DATE_PARTS,
    IDS,
    MAPPING_ENDINGS,
    OFFSETS,
    ROLES,
    VISIT_TIMES,
    Column,
    Format,
    built_in_filters,
    built_in_format,
    recognisable_keys,
    recognise,
)
from trajecta.reading.plausibility import refuse_stacked_tests, refuse_stray_waves
from trajecta.reading.request import Request
from trajecta.reading.selection import plan_columns

_ENDS = tuple(f"end_{unit}" for unit in ("age", "date", *OFFSETS))
_REDCAP_SECOND = set(map(header_key, ("redcap_event_name", "redcap_repeat_instrument")))
_SUMMARIES = [
    spell(word)
    for word in ("total", "grand total", "mean", "average", "median")
    for spell in (str.lower, str.title, str.upper)
]


def named_format(request: Request, recognised: str = CANONICAL) -> Format:
    """The built-in format or the mapping that the request gives, or else the `recognised` one."""
    name = request.format or recognised
    if isinstance(name, str) and not name.lower().endswith(MAPPING_ENDINGS):
        return built_in_format(name.lower())
    from trajecta.reading.user_mapping import checked_mapping, read_mapping

    if isinstance(name, dict):
        return checked_mapping({"name": "study"} | name, recognised, "format")
    return read_mapping(request.root / name, recognised)


def open_study(
    visits: Visits | Sequence[Table], request: Request
) -> tuple[Sequence[Table], Format]:
    """The tables, and the format in which to read them."""
    known = known_keys(named_format(request))
    tables = (
        open_tables(visits, known, request.max_unpacked) if isinstance(visits, Visits) else visits
    )
    recognised = recognise({key for table in tables for key in table.keys})
    format = named_format(request, recognised.name)
    # REDCap exports its record id first, under whatever name the project gave it.
    first = tables[0]
    if _REDCAP_SECOND.intersection(first.keys[1:2]) and not format.keys(["subject"]) & {
        *first.keys
    }:
        subject = (*format.columns["subject"], Column((first.header[0],)))
        format = replace(format, columns=format.columns | {"subject": subject})
    return tables, format


def known_keys(format: Format) -> set[str]:
    """The header keys by which a header row is told from a title."""
    known = format.keys() | recognisable_keys()
    return known | set(map(header_key, (*freesurfer.TABLE_CORNERS, "eTIV")))


@dataclass(frozen=True)
class Reader:
    """Reads a study's tables as frames: the `wanted` measures, or all that may be measures."""

    format: Format
    wanted: Sequence[str] | None
    request: Request
    findings: Findings
    conventions: defaultdict[Path, Conventions] = field(
        default_factory=lambda: defaultdict(Conventions)
    )

    def visit_frames(self, tables: Sequence[Table]) -> list[pd.DataFrame]:
        """A frame for each layout that names people. In a folder, others are passed over."""
        found = layouts(tables, self.format)
        subject = self.format.keys(["subject"])
        usable = [layout for layout in found if not subject.isdisjoint(layout.headers)]
        if not usable:
            self._refuse_header(found[0], "the person's id", ["subject"])
        times = self.format.keys(VISIT_TIMES)
        if "baseline_age" in self._roles(found):  # then a code such as m12 is a time too
            times |= self.format.keys(["visit"])
        untimed = all(times.isdisjoint(layout.headers) for layout in usable or found)
        if untimed:
            self._refuse_header((usable or found)[0], "the visit's age or date", VISIT_TIMES)
        for layout in found:
            if usable and layout not in usable:
                self.findings.left[layout.path.name] = "is a table without ids"
        if self.request.for_training:
            self._require_whole_outcome(found)
            self._require_filters(found)
        frames = [self._frame(each, self.format, len(usable) > 1) for each in usable or found[:1]]
        if untimed or not usable:
            self.findings.raise_problems()
        return [self._with_ids(frame) for frame in frames]

    def scan_frames(self, path: Path) -> list[pd.DataFrame]:
        """From a table of scans, a qdec table, a .stats file or a FreeSurfer subjects folder."""
        if not path.is_dir() and path.suffix.lower() != ".stats":
            return [self._scan_frame(table) for table in open_tables(path, known_keys(self.format))]
        stats = freesurfer.read_stats(path, self.findings)
        if self.wanted is not None:
            stats = stats.drop(columns=list(set(measures_of(stats)) - set(self.wanted)))
        return [freesurfer.without_absent_structures(stats, self.findings)]

    def _scan_frame(self, table: Table) -> pd.DataFrame:
        own = freesurfer.table_format(table)
        formats = (
            [own] if own else [built_in_format("qdec"), self.format, built_in_format(CANONICAL)]
        )
        for format in formats:
            ids = ["scan"] if format.name == "qdec" else ["subject", "scan"]
            if not format.keys(ids).isdisjoint(table.keys):
                imaging = replace(format, other_measures="imaging")
                frame = self._frame(layouts([table], format)[0], imaging)
                return freesurfer.without_absent_structures(frame, self.findings) if own else frame
        raise unreadable(table.path, "is not a table of scans: no column holds the ids.")

    def _frame(self, layout: Layout, format: Format, among_others: bool = False) -> pd.DataFrame:
        plan = plan_columns(layout, format, self.wanted, self.findings)
        unasked = [
            name
            for name in plan
            if self.wanted is None
            and name not in ROLES
            and name not in format.choices
            and (possible_range(name) is None or is_imaging(name))
        ]
        if (
            format.wide
            and not among_others
            and (layout.waves or format.other_measures == "varying")
        ):
            self._note_stray_waves(layout, plan, unasked)
        unasked += plan.keys() & set(DATE_PARTS)  # which may be Monday or March
        own, conventions = self.findings.branch(), self.conventions[layout.path]
        own.left = self.findings.left
        frame = read_frame(layout, plan, unasked, format, self.request, conventions, own)
        refuse_stacked_tests(layout, unasked, own)
        # A table that gives no more than the dates of visits is not worth refusing a study for.
        gives_little = set(frame.columns) <= {PLACE, *IDS, "date", "site"}
        self.findings.merge(own, with_problems=not (among_others and gives_little))
        return frame

    def _note_stray_waves(
        self, layout: Layout, plan: dict[str, Column], unasked: list[str]
    ) -> None:
        used = {key for name in plan.keys() - set(unasked) for key in plan[name].keys}
        used |= set(map(header_key, ["diagnosis", "dx", *(self.wanted or ())]))
        stray = stray_waves(layout, self.format, used, self.wanted is None)
        if stray and layout.waves:
            refuse_stray_waves(layout.path, stray, self.findings)
        elif stray:
            self.findings.stray_waves = stray

    def _with_ids(self, frame: pd.DataFrame) -> pd.DataFrame:
        self.findings.refuse(
            frame.loc[frame["subject"].isin(_SUMMARIES), PLACE].to_numpy(),
            "sums up the other rows, and is no person. Save a copy without that row.",
            "subject",
        )
        nameless = frame["subject"].isna()
        if not nameless.any():
            return frame
        empty = frame[nameless].drop(columns=PLACE).isna().all(axis=1)
        self.findings.count("empty rows", visits=empty.sum())
        places = frame.loc[empty.index[~empty], PLACE].to_numpy()
        self.findings.refuse(places, "has no id. Every row needs its person's id.", "subject")
        return frame[~nameless]

    def _roles(self, found: Sequence[Layout]) -> set[str]:
        return {
            role
            for role, choices in self.format.columns.items()
            if any(each.is_in(layout.headers.keys()) for each in choices for layout in found)
        }

    def _require_whole_outcome(self, found: Sequence[Layout]) -> None:
        """An event's code is nothing without its time, nor the time without the code."""
        roles = self._roles(found)
        if "event" in roles and roles.isdisjoint(_ENDS):
            self._refuse_header(found[0], "the time of the event", _ENDS)
        if "event" not in roles and not roles.isdisjoint(_ENDS):
            self._refuse_header(found[0], "the code that says how follow-up ended", ["event"])

    def _require_filters(self, found: Sequence[Layout]) -> None:
        """A misspelt filter would let failed scans through."""
        own = {*self.format.keep_rows, *self.format.exclude_rows} - built_in_filters()
        for header in sorted(own if not self.request.scans else ()):
            if all(header_key(header) not in layout.headers for layout in found):
                message = f"has no column {header}, by which the mapping filters its rows."
                self.findings.refuse_file(found[0].path, message)

    def _refuse_header(self, layout: Layout, what: str, roles: Sequence[str]) -> None:
        expected = ", ".join(self.format.headers(roles))
        looks_for = f" The {self.format.name} format looks for: {expected}." * bool(expected)
        present = first_few([header[:40] for header in layout.headers.values()], 12)
        names = "`age`, `date`, `years` or `months`" if roles == VISIT_TIMES else f"`{roles[0]}`"
        self.findings.refuse_file(
            layout.path,
            f"no column holds {what}.{looks_for} The header has: {present}. "
            f"Rename the column, or name it as {names} {MAPPING_HINT}.",
        )
