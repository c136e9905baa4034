"""One study, from its files to its cohort."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trajecta.cohort.histories import STAGES
from trajecta.cohort.measures import canonical_name, is_volume, possible_range
from trajecta.cohort.reading.ages import PERSON, column
from trajecta.cohort.reading.findings import Findings
from trajecta.cohort.reading.frames import LEVELS, measures_of
from trajecta.cohort.reading.mapping import ROLES, Format, load_format
from trajecta.cohort.reading.merging import merge_repeats, people_in
from trajecta.cohort.reading.plink import genotypes_of
from trajecta.cohort.reading.scan_ids import people_by_id
from trajecta.cohort.reading.scans import add_scans
from trajecta.cohort.reading.selection import why_not_a_trajectory
from trajecta.cohort.reading.sides import side_names, sum_sides, whole_names
from trajecta.cohort.reading.source import Description, Source
from trajecta.cohort.reading.tables import Reader, open_study
from trajecta.cohort.reading.visits import dated_visits
from trajecta.cohort.table import RESERVED_COLUMNS, Cohort, FlowStep

SIMULATED_PREFIX = "SIM-"


# Columns are kept as separate arrays, which saves copying them; pandas would warn of that.
@pd.option_context("mode.performance_warnings", False)
def read_study(source: Source, root: Path, for_training: bool) -> Description:
    """Only for training may what is read about one person depend on the others."""
    findings = Findings()
    path = root / source.visits
    tables, format = open_study(path, load_format(source.format, root) if source.format else None)
    wanted = _wanted(source.measures, for_training)
    with_sides = wanted and [*wanted, *(side for name in wanted for side in side_names(name))]
    reader = Reader(format, with_sides, source.date_order, findings)
    frames = reader.visit_frames(tables)
    del tables  # the files' bytes
    scans = [frame for scan in source.scans for frame in reader.scan_frames(root / scan)]

    visits, scans, subjects = dated_visits(path, frames, scans, format, source, findings)
    if for_training and wanted is None and format.other_measures == "varying":
        visits = _keep_trajectories(visits, format, findings)
    if scans:
        visits = add_scans(visits, scans, format, source.join_window_days, findings)
    else:
        visits = merge_repeats(visits, format.repeats == "average", findings)
    visits = _with_chosen_measures(visits, wanted, source.sum_sides, for_training, findings)
    findings.raise_problems()

    people = people_in(visits)
    genotypes = None
    if source.genotypes:
        numbered = visits.assign(**{PERSON: pd.factorize(visits[PERSON])[0]})
        numbered["subject"] = subjects.take(visits[PERSON])
        genotypes = genotypes_of(root / source.genotypes, people_by_id(numbered), people, findings)
    table = _canonical(visits, subjects, findings)
    findings.count("columns left out", values=len(findings.left))

    cohort = Cohort(
        table,
        study=source.study or format.name,
        simulated=bool(subjects.str.startswith(SIMULATED_PREFIX).all()),
        genotypes=genotypes,
        flow=(*findings.steps(), FlowStep("in the cohort", people, len(table))),
        provenance={"format": format.name},
    )
    roles = {name: header for name, header in findings.headers.items() if name in ROLES}
    return Description(cohort, format.name, cohort.measures, findings.left, roles)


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
        if name != "icv" and name not in format.measures and visits[name].count()
    }
    # A known instrument with wrong cells cannot be judged until they are put right.
    left = [
        name
        for name, why in reasons.items()
        if why and not (possible_range(name) and len(findings.refused(name)))
    ]
    for name in left:
        findings.leave(name, reasons[name])
    return visits.drop(columns=left)


def _with_chosen_measures(
    visits: pd.DataFrame,
    wanted: list[str] | None,
    sum_all: bool,
    for_training: bool,
    findings: Findings,
) -> pd.DataFrame:
    wholes = wanted or (whole_names(measures_of(visits)) if sum_all else [])
    visits, summed = sum_sides(visits, wholes, findings)
    names = [name for name in measures_of(visits) if name not in summed]
    if wanted is not None:
        names = [name for name in wanted if name in visits]
    elif for_training:
        empty = [name for name in names if not np.nan_to_num(visits[name].to_numpy()).any()]
        for name in empty:
            findings.leave(name, "has no values, or only zeros", forget=False)
        names = [name for name in names if name not in empty]
    return visits[[*visits.columns.difference(measures_of(visits)), *names]]


def _canonical(visits: pd.DataFrame, subjects: pd.Index, findings: Findings) -> pd.DataFrame:
    person = visits[PERSON].to_numpy()
    columns = {name: visits[name] for name in visits.columns}
    columns["subject"] = pd.Series(subjects.take(person))
    if "event" in visits and "end_age" in visits:
        columns["event_age"] = visits["end_age"].where(visits["event"] == 1)
        columns["followup_age"] = visits["end_age"].where(visits["event"] == 0)
        stage = (visits["age"] >= columns["event_age"]) * float(STAGES.index("Dementia"))
        columns["diagnosis"] = column(visits, "diagnosis").fillna(
            stage.where(visits["end_age"].notna() & visits["event"].notna())
        )
    for name, levels in LEVELS.items():
        if name in columns:
            codes = columns[name].fillna(-1).to_numpy(dtype=np.int8)
            columns[name] = pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels)))
    for name in {"site", "scanner"} & columns.keys():
        columns[name] = _one_spelling(columns[name], findings)
    names = [*(name for name in RESERVED_COLUMNS if name in columns), *measures_of(visits)]
    return pd.DataFrame({name: columns[name] for name in names}, copy=False)


def _one_spelling(labels: pd.Series, findings: Findings) -> pd.Series:
    """Labels that differ only in letter case take the commonest spelling."""
    labels = labels.astype("str").astype("category")
    counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual: dict[str, str] = {}
    spelling = {label: usual.setdefault(label.casefold(), label) for label in counts.index}
    respelled = sum(counts[label] for label in spelling if spelling[label] != label)
    findings.count("labels given the letter case of their commonest spelling", values=respelled)
    return labels.map(spelling).astype("str").astype("category") if respelled else labels
