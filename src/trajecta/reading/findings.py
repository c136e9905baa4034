"""What reading found: problems that stop a load, and counts for the participant flow."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import SupportsInt

import numpy as np

from trajecta.arrays import Ints
from trajecta.cohort.table import FlowStep
from trajecta.errors import UserError

READ = "read"
MAPPING_HINT = "in a mapping file (docs/formats.md)"
ROWS_LISTED = 20
PROBLEMS_LISTED = 200
_ROWS_A_FILE = 2**32


@dataclass(frozen=True)
class Problem:
    file: str
    message: str
    column: str | None = None
    rows: tuple[int, ...] = ()  # the first ROWS_LISTED, numbered as a spreadsheet shows them
    cells: tuple[str, ...] = ()  # what those rows hold
    count: int = 0  # of rows, listed or not

    def __str__(self) -> str:
        where = f"{self.file}, column {self.column}" if self.column else self.file
        if not self.rows:
            return f"{where}: {self.message}"
        held = [f" ({cell[:40]!r})" for cell in self.cells] or [""] * len(self.rows)
        rows = ", ".join(f"{row}{cell}" for row, cell in zip(self.rows, held, strict=True))
        more = f" and {self.count - len(self.rows):,} more" if self.count > len(self.rows) else ""
        return f"{where}, row{'s' * (self.count > 1)} {rows}{more}: {self.message}"


@dataclass(frozen=True)
class Extremes:
    """Of some of a column's values: the range and count of those that are no usual code for a
    missing value, and the places of each such code outside that range."""

    low: float
    high: float
    count: int
    codes: dict[float, Ints]


class ReadingError(UserError):
    """Every problem that was found in a study's files."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = tuple(problems)
        lines = [str(problem) for problem in problems[:PROBLEMS_LISTED]]
        if len(problems) > len(lines):
            lines.append(f"... and {len(problems) - len(lines):,} more problems.")
        super().__init__("\n".join(lines))


class Findings:
    """Collects as reading goes on, so that the user hears of everything at once.

    A place is one integer that stands for a file and a row in it. `about` names the canonical
    column that a finding concerns, so that it can be forgotten if that column goes unused.
    """

    def __init__(self) -> None:
        self.left: dict[str, str] = {}  # header: why it is not a measure
        self.headers: dict[str, str] = {}  # canonical name: as the file spells it
        self.tally: Counter[str] = Counter()  # what is judged once the whole study is read
        self.extremes: list[tuple[str, Extremes]] = []
        self.stray_waves: list[str] = []  # headers that are a problem if nobody has a second row
        self.files: dict[Path, int] = {}
        self._problems: list[tuple[str, Problem, Ints]] = []
        self._counts: list[tuple[str, FlowStep]] = []

    def branch(self) -> "Findings":
        """For one thread's work. Merging branches in a fixed order keeps messages in one order."""
        branch = Findings()
        branch.headers, branch.files = self.headers, self.files
        return branch

    def merge(self, branch: "Findings", with_problems: bool = True) -> None:
        self._problems += branch._problems * with_problems
        self._counts += branch._counts
        self.extremes += branch.extremes

    def places(self, path: Path, rows: Ints) -> Ints:
        return rows + self.files.setdefault(path, len(self.files)) * _ROWS_A_FILE

    def refuse_file(self, path: Path, message: str, about: str = "") -> None:
        self._problems.append((about, Problem(str(path), message), np.empty(0, dtype=np.int64)))

    def refuse(
        self,
        places: Ints,
        message: str,
        about: str = "",
        cell: Callable[[int], object] | None = None,
    ) -> None:
        """Record a problem in these rows. `cell(i)` is what `places[i]` holds."""
        if not len(places):
            return
        distinct, first = np.unique(places, return_index=True)
        files, rows = np.divmod(distinct, _ROWS_A_FILE)
        paths = list(self.files)
        for within in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(files)) + 1):
            listed = within[:ROWS_LISTED]
            problem = Problem(
                file=str(paths[files[within[0]]]),
                message=message,
                column=self.headers.get(about, about or None),
                rows=tuple(rows[listed].tolist()),
                cells=tuple(str(cell(int(at))) for at in first[listed]) if cell else (),
                count=len(within),
            )
            self._problems.append((about, problem, distinct[within]))

    def refused(self, *about: str) -> Ints:
        """The places at which these columns already have a problem."""
        found = [places for name, _, places in self._problems if name in about]
        return np.concatenate([np.empty(0, dtype=np.int64), *found])

    def count(
        self,
        what: str,
        about: str = "",
        *,
        people: SupportsInt = 0,
        visits: SupportsInt = 0,
        values: SupportsInt = 0,
    ) -> None:
        if people or visits or values:
            self._counts.append((about, FlowStep(what, int(people), int(visits), int(values))))

    def forget(self, about: str) -> None:
        """Drop what was found in a column that goes unused."""
        self.extremes = [entry for entry in self.extremes if entry[0] != about]
        self._problems = [entry for entry in self._problems if entry[0] != about]
        self._counts = [entry for entry in self._counts if entry[0] != about]

    def leave(self, name: str, why: str) -> None:
        """Give up a column that was read."""
        self.left[self.headers.get(name, name)] = why
        self.extremes = [entry for entry in self.extremes if entry[0] != name]

    @property
    def has_problems(self) -> bool:
        return bool(self._problems)

    def raise_problems(self) -> None:
        """Raise each problem once, with all its rows, in the order of the files and their rows."""
        alike = defaultdict(list)
        for _, problem, places in self._problems:
            alike[problem.file, problem.column, problem.message].append((problem, places))
        problems = []
        for parts in alike.values():
            held = {
                row: cell
                for part, _ in parts
                for row, cell in zip(part.rows, part.cells or [""] * len(part.rows), strict=True)
            }
            first, rows = parts[0][0], tuple(sorted(held)[:ROWS_LISTED])
            count = len(np.unique(np.concatenate([places for _, places in parts])))
            cells = tuple(held[row] for row in rows if first.cells)
            problems.append(replace(first, rows=rows, cells=cells, count=count))
        if problems:
            problems.sort(key=lambda problem: (problem.file, problem.rows[:1], str(problem)))
            raise ReadingError(problems)

    def steps(self) -> list[FlowStep]:
        """The counts, added up by cause. Only READ and rows that were lost count `visits`."""
        totals: defaultdict[str, Counter[str]] = defaultdict(Counter, {READ: Counter()})
        for _, step in self._counts:
            totals[step.what].update(people=step.people, visits=step.visits, values=step.values)
        return [FlowStep(what, **total) for what, total in totals.items()]
