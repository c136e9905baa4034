"""Users' files to a cohort."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trajecta.cohort.measures import canonical_name
from trajecta.cohort.reading.source import Description, Source
from trajecta.cohort.table import RESERVED_COLUMNS, Cohort, FlowStep

__all__ = ["Description", "Source", "describe_source", "read_cohort", "read_file"]


def read_cohort(sources: Sequence[Source], root: Path) -> Cohort:
    (source,) = sources
    return read_file(root / source.visits, source.format, measures=source.measures)


def describe_source(path: Path, format: str | None = None) -> Description:
    cohort = read_file(path, format)
    return Description(cohort, cohort.provenance["format"], cohort.measures, {})


def read_file(
    path: Path,
    format: str | None = None,
    *,
    measures: Sequence[str] | None = None,
    genotypes: Path | None = None,
    scans: Sequence[Path] = (),
) -> Cohort:
    visits = pd.read_csv(path, dtype={"subject": str, "ID": str}).rename(columns=canonical_name)
    format = "paquid" if "agedem" in visits else "canonical"
    if format == "paquid":
        case = visits.pop("dem") == 1
        end = visits.pop("agedem")
        visits = visits.rename(columns={"id": "subject", "cep": "education"}).assign(
            sex=visits["male"].map({0: "F", 1: "M"}),
            event_age=end.where(case),
            followup_age=end.where(~case),
            diagnosis=np.where(case & (visits["age"] >= end), "Dementia", "CN"),
        )
        visits = visits.drop(columns=["male", "age_init"])
    if measures is not None:
        visits = visits[[name for name in visits if name in (*RESERVED_COLUMNS, *measures)]]
    visits = visits.sort_values(["subject", "age"], ignore_index=True)
    flow = (FlowStep("read", visits["subject"].nunique(), len(visits)),)
    simulated = bool(visits["subject"].str.startswith("SIM-").all())
    return Cohort(visits, format, simulated, flow=flow, provenance={"format": format})
