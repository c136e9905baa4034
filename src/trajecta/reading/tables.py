"""A study's files, opened, recognised and read as frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from trajecta.cohort.measures import header_key, is_imaging, possible_range
from trajecta.reading import freesurfer
from trajecta.reading.ages import add_offset
from trajecta.reading.containers import open_tables
from trajecta.reading.dates import DateOrder
from trajecta.reading.files import Table, unreadable
from trajecta.reading.findings import Findings
from trajecta.reading.frames import measures_of, read_frame
from trajecta.reading.mapping import (
    CANONICAL,
    MAPPING_ENDINGS,
    ROLES,
    VISIT_TIMES,
    Format,
    built_in_format,
    recognisable_keys,
    recognise,
)
from trajecta.reading.selection import plan_columns
from trajecta.reading.sheets import Layout, layouts


def named_format(name: str, root: Path) -> Format:
    """A built-in format, or the mapping file at `name`."""
    if not name.lower().endswith(MAPPING_ENDINGS):
        return built_in_format(name.lower())
    from trajecta.reading.user_mapping import read_mapping

    return read_mapping(root / name)


def open_study(path: Path, format: Format | None) -> tuple[list[Table], Format]:
    tables = open_tables(path, _known_keys(format))
    return tables, format or recognise({key for table in tables for key in table.keys})


def _known_keys(format: Format | None) -> set[str]:
    known = (format or built_in_format(CANONICAL)).keys() | recognisable_keys()
    return known | set(map(header_key, (*freesurfer.TABLE_CORNERS, "eTIV")))


@dataclass(frozen=True)
class Reader:
    format: Format
    wanted: Sequence[str] | None
    date_order: DateOrder | None
    findings: Findings

    def visit_frames(self, tables: Sequence[Table]) -> list[pd.DataFrame]:
        """A frame for each layout that names people. In a folder, others are passed over."""
        found = self._layouts(tables, self.format)
        subject = self.format.keys(["subject"])
        usable = [layout for layout in found if not subject.isdisjoint(layout.headers)]
        if not usable:
            self._refuse_header(found[0], "the person's id", ["subject"])
        times = self.format.keys(VISIT_TIMES)
        untimed = all(times.isdisjoint(layout.headers) for layout in usable or found)
        if untimed:
            self._refuse_header((usable or found)[0], "the visit's age or date", VISIT_TIMES)
        for layout in found:
            if usable and layout not in usable:
                self.findings.left[layout.path.name] = "is a table without ids"
        frames = [self._frame(layout, self.format) for layout in usable or found[:1]]
        if untimed or not usable:
            self.findings.raise_problems()
        return frames

    def scan_frames(self, path: Path) -> list[pd.DataFrame]:
        """From a table of scans, a qdec table, a .stats file or a FreeSurfer subjects folder."""
        if not path.is_dir() and path.suffix.lower() != ".stats":
            return [self._scan_frame(table) for table in open_study(path, self.format)[0]]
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
                frame = self._frame(self._layouts([table], format)[0], imaging)
                return freesurfer.without_absent_structures(frame, self.findings) if own else frame
        raise unreadable(table.path, "is not a table of scans: no column holds the ids.")

    def _layouts(self, tables: Sequence[Table], format: Format) -> list[Layout]:
        return layouts(tables, format.keys(VISIT_TIMES), format.keys())

    def _frame(self, layout: Layout, format: Format) -> pd.DataFrame:
        plan = plan_columns(layout, format, self.wanted, self.findings)
        unasked = [
            name
            for name in plan
            if self.wanted is None
            and name not in (*ROLES, *format.measures)
            and (possible_range(name) is None or is_imaging(name))
        ]
        frame = read_frame(layout, plan, unasked, format, self.date_order, self.findings)
        add_offset(frame)
        return frame

    def _refuse_header(self, layout: Layout, what: str, roles: Sequence[str]) -> None:
        choices = (column for role in roles for column in self.format.columns.get(role, ()))
        expected = ", ".join(dict.fromkeys(name for column in choices for name in column.headers))
        present = ", ".join(header[:40] for header in list(layout.headers.values())[:12])
        self.findings.refuse_file(
            layout.path,
            f"no column holds {what}. The {self.format.name} format looks for: "
            f"{expected or roles[0]}. The header starts: {present}. "
            "Rename the column, or name it in a mapping file (docs/formats.md).",
        )
