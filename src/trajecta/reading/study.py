"""One study, from its files to its cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from trajecta.cohort.measures import canonical_name, is_volume, possible_range
from trajecta.cohort.table import Cohort, FlowStep
from trajecta.reading.ages import PERSON
from trajecta.reading.canonical import canonical_table
from trajecta.reading.dates import DateOrder
from trajecta.reading.findings import Findings
from trajecta.reading.frames import measures_of
from trajecta.reading.mapping import ROLES, Format
from trajecta.reading.merging import merge_repeats, people_in
from trajecta.reading.plink import genotypes_of
from trajecta.reading.scan_ids import people_by_id
from trajecta.reading.scans import add_scans
from trajecta.reading.selection import why_not_a_trajectory
from trajecta.reading.sides import side_names, whole_names, with_sums
from trajecta.reading.tables import Reader, named_format, open_study
from trajecta.reading.visits import dated_visits

SIMULATED_PREFIX = "SIM-"
JOIN_WINDOW_DAYS = 180.0


@dataclass(frozen=True)
class Description:
    cohort: Cohort
    format: str
    taken: tuple[str, ...]  # measures
    left: dict[str, str]  # header: why it is not a measure
    roles: dict[str, str] = field(default_factory=dict)  # such as birth_date: its header


# Columns are kept as separate arrays, which saves copying them; pandas would warn of that.
@pd.option_context("mode.performance_warnings", False)
def read_study(
    visits: str | Path,
    format: str | None,
    scans: Sequence[str | Path],
    genotypes: str | Path | None,
    date_order: DateOrder | None,
    *,
    for_training: bool,
    root: Path = Path(),
    measures: Sequence[str] | None = None,
    study: str | None = None,
    join_window_days: float = JOIN_WINDOW_DAYS,
    sum_sides: bool = False,
) -> Description:
    """Takes a Source's fields. Only training looks at everyone to choose the measures."""
    findings, path = Findings(), root / visits
    tables, mapping = open_study(path, named_format(format, root) if format else None)
    wanted = _wanted(measures, for_training)
    with_sides = wanted and [*wanted, *(side for name in wanted for side in side_names(name))]
    reader = Reader(mapping, with_sides, date_order, findings)
    frames = reader.visit_frames(tables)
    del tables  # the files' bytes
    scanned = [frame for scan in scans for frame in reader.scan_frames(root / scan)]

    rows, scanned, subjects = dated_visits(
        path, frames, scanned, mapping, join_window_days, findings
    )
    if for_training and wanted is None and mapping.other_measures == "varying":
        rows = _keep_trajectories(rows, mapping, findings)
    if scanned:
        rows = add_scans(rows, scanned, mapping, join_window_days, findings)
    else:
        rows = merge_repeats(rows, mapping.repeats == "average", findings)
    rows, taken = _choose_measures(rows, wanted, sum_sides, for_training, findings)
    findings.raise_problems()

    table = canonical_table(rows, taken, subjects, findings)
    people, alleles = people_in(rows), None
    if genotypes:
        ids = rows.filter(["alias"]).assign(subject=table["subject"])
        ids[PERSON] = pd.factorize(rows[PERSON])[0]
        alleles = genotypes_of(root / genotypes, people_by_id(ids), people, findings)
    findings.count("columns left out", values=len(findings.left))
    cohort = Cohort(
        table,
        study=study or mapping.name,
        simulated=bool(subjects.str.startswith(SIMULATED_PREFIX).all()),
        genotypes=alleles,
        flow=(*findings.steps(), FlowStep("in the cohort", people, len(table))),
        provenance={"format": mapping.name},
    )
    roles = {name: header for name, header in findings.headers.items() if name in ROLES}
    return Description(cohort, mapping.name, cohort.measures, findings.left, roles)


def _wanted(measures: Sequence[str] | None, for_training: bool) -> list[str] | None:
    if measures is None:
        return None
    names = list(map(canonical_name, measures) if for_training else measures)
    return list(dict.fromkeys(names + ["icv"] * any(map(is_volume, names))))


def _keep_trajectories(visits: pd.DataFrame, format: Format, findings: Findings) -> pd.DataFrame:
    person, age = visits[PERSON].to_numpy(), visits["age"].to_numpy()
    reasons = {
        name: why_not_a_trajectory(name, visits[name].to_numpy(), person, age)
        for name in measures_of(visits)
        if name != "icv" and name not in format.measures and visits[name].notna().any()
    }
    # A known instrument with wrong cells cannot be judged until they are put right.
    left = [
        name
        for name, why in reasons.items()
        if why and not (possible_range(name) and len(findings.refused(name)))
    ]
    for name in left:
        findings.leave(name, reasons[name])
        findings.forget(name)
    return visits.drop(columns=left)


def _choose_measures(
    visits: pd.DataFrame,
    wanted: list[str] | None,
    sum_all: bool,
    for_training: bool,
    findings: Findings,
) -> tuple[pd.DataFrame, list[str]]:
    """`visits` with any sums of left and right, and the names of the measures to keep."""
    wholes = wanted or (whole_names(measures_of(visits)) if sum_all else [])
    visits, summed = with_sums(visits, wholes, findings)
    if wanted is not None:
        return visits, [name for name in wanted if name in visits]
    names = []
    for name in measures_of(visits):
        values = visits[name].to_numpy()
        if for_training and not ((values > 0).any() or (values < 0).any()):
            findings.leave(name, "has no values, or only zeros")
        elif name not in summed:
            names.append(name)
    return visits, names
