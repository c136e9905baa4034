"""One study, from its files to its cohort."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from trajecta.cohort.measures import canonical_name, header_key, is_volume
from trajecta.cohort.sides import side_names
from trajecta.cohort.table import Cohort, FlowStep
from trajecta.errors import UserError, unknown_name
from trajecta.reading.ages import PERSON, add_birth_month, add_offset
from trajecta.reading.canonical import LABELS, canonical_table
from trajecta.reading.containers import Visits, path_of
from trajecta.reading.dates import EPOCH
from trajecta.reading.files import Table
from trajecta.reading.findings import Findings
from trajecta.reading.frames import covariates_of
from trajecta.reading.mapping import COVARIATE, ROLES, TRAITS, Column, Format
from trajecta.reading.merging import merge_repeats, people_in
from trajecta.reading.missing_codes import refuse_likely_codes
from trajecta.reading.plausibility import refuse_implausible, refuse_mixed_units
from trajecta.reading.plink import genotypes_of
from trajecta.reading.request import Request
from trajecta.reading.scan_ids import people_by_id
from trajecta.reading.scans import add_scans
from trajecta.reading.selection import choose_measures, covariate_candidates, keep_trajectories
from trajecta.reading.stages import with_stages
from trajecta.reading.tables import Reader, open_study
from trajecta.reading.visits import dated_visits

SIMULATED_PREFIX = "SIM-"

# Columns are kept as separate arrays, which saves copying them; pandas would warn of that.
_quietly = pd.option_context("mode.performance_warnings", False)


@dataclass(frozen=True)
class Description:
    """A cohort, and how it was made from the file's columns."""

    cohort: Cohort
    format: str
    left: dict[str, str] = field(default_factory=dict)  # header: why it was not read
    roles: dict[str, str] = field(default_factory=dict)  # such as birth_date: its header
    candidates: tuple[str, ...] = ()  # the headers among `left` that could be covariates
    first_visits: pd.DataFrame = field(default_factory=pd.DataFrame)  # by id: the times at them
    tables: tuple[str, ...] = ()  # the names of the files or sheets that were read


@dataclass(frozen=True)
class People:
    """Whole people's visits in order, one row each. PERSON indexes `subjects`."""

    rows: pd.DataFrame
    subjects: pd.Index
    measures: list[str]
    first_visits: pd.DataFrame


class Study:
    """The steps of reading. `read` takes them all; a large file repeats them on its parts."""

    def __init__(
        self, visits: Visits, request: Request, tables: Sequence[Table] | None = None
    ) -> None:
        self.request, self.path, self.findings = request, path_of(visits), Findings()
        self._tables, format = open_study(tables or visits, request)
        self.format = _with_covariates(with_stages(format, request), request)
        self._wanted = wanted = _wanted(request)
        sides = wanted and [*wanted, *(side for name in wanted for side in side_names(name))]
        self.reader = Reader(self.format, sides, request, self.findings)
        self._labels: dict[str, Counter[str]] = {name: Counter() for name in LABELS}

    def read(self, earlier: pd.DataFrame | None = None) -> Description:
        """`earlier` is the `first_visits` of an earlier export of the study."""
        frames = self.reader.visit_frames(self._tables)
        self._tables = []  # frees the files' bytes
        paths = (self.request.root / path for path in self.request.scans)
        scans = [frame for path in paths for frame in self.reader.scan_frames(path)]
        people = self.assemble(frames, scans, earlier)
        self.raise_problems()
        assert people is not None
        return self.describe(people)

    @_quietly
    def assemble(
        self,
        frames: list[pd.DataFrame],
        scans: list[pd.DataFrame],
        earlier: pd.DataFrame | None = None,
    ) -> People | None:
        """Join, date and merge the rows of some whole people. None if no visit is left."""
        request, format, findings = self.request, self.format, self.findings
        for frame in (*frames, *scans):
            add_offset(frame)
            add_birth_month(frame)
        rows, scans, subjects, first_visits = dated_visits(
            frames, scans, earlier, format, request, findings
        )
        if rows.empty:
            return None
        if request.for_training and self._wanted is None and format.other_measures == "varying":
            rows = keep_trajectories(
                rows, {*format.measures, *(request.earlier_measures or ())}, findings
            )
        if scans:
            rows = add_scans(rows, scans, format, request.join_window_days, findings)
        else:
            rows = merge_repeats(rows, format, findings)
        rows, measures = choose_measures(rows, self._wanted, request, findings)
        simulated = subjects.str.startswith(SIMULATED_PREFIX).all()
        findings.tally.update(people=people_in(rows), visits=len(rows), real=not simulated)
        for name in self._labels.keys() & set(rows.columns):
            self._labels[name].update(
                {str(label): n for label, n in rows[name].value_counts().items()}
            )
        return People(rows, subjects, measures, first_visits)

    def raise_problems(self) -> None:
        """Once everyone is assembled: judge the study as a whole, and raise all that was found."""
        refuse_implausible(self.path, self.format, self.findings)
        if self.request.for_training:
            refuse_mixed_units(self.path, self.findings)
        refuse_likely_codes(self.format, self.request.trained_ranges, self.findings)
        self.findings.raise_problems()
        self.findings.count("columns left out", values=len(self.findings.left))

    @_quietly
    def describe(self, people: People) -> Description:
        """The cohort of these people, with their genotypes."""
        request, format, findings, rows = self.request, self.format, self.findings, people.rows
        covariates = tuple(name.removeprefix(COVARIATE) for name in covariates_of(rows))
        if request.for_training and request.earlier_measures is None:
            self._require_named(people.measures, covariates)
        table = canonical_table(
            rows, people.measures, people.subjects, format, self._labels, findings
        )
        if request.exact_year and "year" in table:
            table["year"] = 1970 + (rows["date"] - EPOCH) / 365.25
        count, genotypes = people_in(rows), None
        if request.genotypes:
            ids = rows.filter(["alias"]).assign(subject=table["subject"])
            ids[PERSON] = pd.factorize(rows[PERSON])[0]
            path = Path(request.root, request.genotypes)
            genotypes = genotypes_of(path, people_by_id(ids), count, findings)
        cohort = Cohort(
            table,
            study=request.study or format.name,
            simulated=not findings.tally["real"],
            genotypes=genotypes,
            flow=(*findings.steps(), FlowStep("in the cohort", count, len(table))),
            provenance={"format": format.name},
            stages=format.stage_names,
            event_stage=format.event,
            covariates=covariates,
        )
        roles = {name: header for name, header in findings.headers.items() if name in ROLES}
        candidates = covariate_candidates(findings.left)
        tables = tuple(path.name for path in findings.files)
        return Description(
            cohort, format.name, findings.left, roles, candidates, people.first_visits, tables
        )

    def _require_named(self, measures: Sequence[str], covariates: Sequence[str]) -> None:
        named = {
            "measure": (self.request.measures or (), measures),
            "covariate": (self.format.covariates, covariates),
        }
        for kind, (names, found) in named.items():
            for name in names:
                if canonical_name(name) not in found:
                    known = {*measures, *covariates, *map(canonical_name, self.findings.left)}
                    raise unknown_name(f"{kind} of {self.path}", name, known)


def _wanted(request: Request) -> list[str] | None:
    if request.measures is None:
        return None
    names = list(request.measures)
    if request.for_training:
        names = list(map(canonical_name, names))
    return list(dict.fromkeys(names + ["icv"] * any(map(is_volume, names))))


def _with_covariates(format: Format, request: Request) -> Format:
    """`format` with the request's covariates: beside its own or, for a model, in their place."""
    if not (request.covariates or format.covariates):
        return format
    own = {header_key(name): choices for name, choices in format.covariates.items()}
    known = {header_key(name): choices for name, choices in format.measures.items()} | own
    is_for_model = request.measures is not None and not request.for_training
    covariates = {} if is_for_model else dict(format.covariates)
    for asked in request.covariates:
        name = canonical_name(asked) if request.for_training else asked
        if name in (*TRAITS, "age"):
            continue  # every model already has these
        if name in ROLES:
            raise UserError(f"{asked} has a meaning of its own, and cannot be a covariate.")
        covariates[name] = known.get(header_key(name)) or (Column((asked,)),)
    for name in covariates.keys() & set(map(canonical_name, request.measures or ())):
        raise UserError(f"{name} is listed as both a measure and a covariate. Choose one.")
    measures = {name: each for name, each in format.measures.items() if name not in covariates}
    return replace(format, covariates=covariates, measures=measures)
