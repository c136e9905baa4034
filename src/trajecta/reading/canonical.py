"""The last step: rows to the canonical table's columns and types."""

import numpy as np
import pandas as pd

from trajecta.cohort.histories import STAGES
from trajecta.cohort.table import RESERVED_COLUMNS
from trajecta.reading.ages import PERSON, column
from trajecta.reading.findings import Findings
from trajecta.reading.frames import LEVELS


def canonical_table(
    rows: pd.DataFrame, measures: list[str], subjects: pd.Index, findings: Findings
) -> pd.DataFrame:
    columns = {name: rows[name] for name in RESERVED_COLUMNS if name in rows}
    columns["subject"] = pd.Series(subjects.take(rows[PERSON].to_numpy()))
    if "event" in rows and "end_age" in rows:
        columns |= _survival_outcome(rows)
    for name in columns.keys() & LEVELS.keys():
        codes = columns[name].fillna(-1).to_numpy(dtype=np.int8)
        columns[name] = pd.Series(pd.Categorical.from_codes(codes, pd.Index(LEVELS[name])))
    for name in columns.keys() & {"site", "scanner"}:
        columns[name] = _one_spelling(columns[name], findings)
    reserved = {name: columns[name] for name in RESERVED_COLUMNS if name in columns}
    return pd.concat([pd.DataFrame(reserved, copy=False), rows[measures]], axis=1)


def _survival_outcome(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """From one age that is the onset if `event` is 1, and else the end of follow-up."""
    end, event = rows["end_age"], rows["event"]
    onset = end.where(event == 1)
    stage = (rows["age"] >= onset) * float(STAGES.index("Dementia"))
    return {
        "event_age": onset,
        "followup_age": end.where(event == 0),
        "diagnosis": column(rows, "diagnosis").fillna(stage.where(end.notna() & event.notna())),
    }


def _one_spelling(labels: pd.Series, findings: Findings) -> pd.Series:
    """Labels that differ only in letter case take the commonest spelling."""
    labels = labels.astype("str").astype("category")
    counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual: dict[str, str] = {}
    spelling = {label: usual.setdefault(label.casefold(), label) for label in counts.index}
    respelled = sum(counts[label] for label in spelling if spelling[label] != label)
    findings.count("labels given the letter case of their commonest spelling", values=respelled)
    return labels.map(spelling).astype("str").astype("category") if respelled else labels
