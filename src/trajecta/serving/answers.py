"""Arrays of results as the lists and rows that an answer holds."""

from typing import Any

import numpy as np

from trajecta.arrays import Floats
from trajecta.cohort.histories import Histories


def with_nulls(values: Floats) -> Any:
    """As nested lists, with None for NaN."""
    missing = np.isnan(values)
    return (np.where(missing, np.array(None), values) if missing.any() else values).tolist()


def by_person(histories: Histories, **columns: list[Any]) -> list[dict[str, Any]]:
    """Each person's entries of `columns`, with their id and their age at the latest visit."""
    columns.update(
        subject=histories.subjects.tolist(), age=histories.age[histories.latest].tolist()
    )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
