"""The last step: rows to the canonical table's columns and types."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from trajecta.cohort.table import RESERVED_COLUMNS
from trajecta.reading.ages import PERSON
from trajecta.reading.dates import EPOCH
from trajecta.reading.findings import Findings
from trajecta.reading.frames import covariates_of
from trajecta.reading.mapping import COVARIATE, Format

LABELS = ("site", "scanner")


def canonical_table(
    rows: pd.DataFrame,
    measures: list[str],
    subjects: pd.Index,
    format: Format,
    label_counts: Mapping[str, Counter[str]],
    findings: Findings,
) -> pd.DataFrame:
    """`label_counts` are of the whole study, of which `rows` may be a part."""
    columns = {name: rows[name] for name in RESERVED_COLUMNS if name in rows}
    columns["subject"] = pd.Series(subjects.take(rows[PERSON].to_numpy()))
    if "date" in rows and rows["date"].notna().any():
        columns["year"] = _calendar_years(rows["date"])
    for name in columns.keys() & format.levels.keys():
        codes = columns[name].fillna(-1).to_numpy(dtype=np.int16)
        columns[name] = pd.Series(pd.Categorical.from_codes(codes, pd.Index(format.levels[name])))
    for name in columns.keys() & set(LABELS):
        columns[name] = _one_spelling(columns[name], label_counts[name], findings)
    ordered = {name: columns[name] for name in RESERVED_COLUMNS if name in columns}
    for name in covariates_of(rows):
        values = rows[name]
        is_number = values.dtype.kind == "f"
        ordered[name.removeprefix(COVARIATE)] = values if is_number else values.astype("category")
    return pd.concat([pd.DataFrame(ordered, copy=False), rows[measures]], axis=1)


def _calendar_years(days: pd.Series) -> pd.Series:
    """Through a table of each day's year, which is far quicker than converting every date."""
    first, last = int(days.min()), int(days.max())
    dates = (np.arange(first, last + 1) - EPOCH).astype("datetime64[D]")
    years = np.append(dates.astype("datetime64[Y]").astype(int) + 1970, np.nan)
    return pd.Series(years[days.fillna(last + 1).to_numpy(dtype=np.int64) - first], days.index)


def _one_spelling(labels: pd.Series, counts: Counter[str], findings: Findings) -> pd.Series:
    """Labels that differ only in letter case take the commonest spelling."""
    labels = labels.astype("str").astype("category")
    usual: dict[str, str] = {}
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    spelling = {label: usual.setdefault(label.casefold(), label) for label in ranked}
    respelled = sum(counts[label] for label in spelling if spelling[label] != label)
    findings.count("labels given the letter case of their commonest spelling", values=respelled)
    return labels.map(spelling).astype("str").astype("category") if respelled else labels
