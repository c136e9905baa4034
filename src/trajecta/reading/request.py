"""What a caller asks of the reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trajecta.reading.dates import DateOrder

JOIN_WINDOW_DAYS = 180.0


@dataclass(frozen=True)
class Request:
    """The keys of a `Source` other than `visits`, and what only a program can ask for."""

    format: str | dict[str, Any] | None = None  # a dict has the keys of a mapping file
    study: str | None = None
    measures: Sequence[str] | None = None
    covariates: Sequence[str] = ()
    stages: Sequence[str | float] | None = None
    event: str | None = None
    scans: Sequence[str | Path] = ()
    genotypes: str | Path | None = None
    join_window_days: float = JOIN_WINDOW_DAYS
    sum_sides: bool = False
    date_order: DateOrder | None = None

    root: Path = Path()  # what the paths are relative to
    max_unpacked: int | None = None  # bytes that a packed file may hold, below the usual limits
    exact_year: bool = False  # `year` as a decimal, for counting time to a date; never stored
    for_training: bool = False  # then the measures are chosen, and all that is named must be there
    earlier_measures: Sequence[str] | None = None  # given for a later export: kept, varying or not
    # From an earlier reading or a model: "number" or "category", and the usual low and high.
    covariate_kinds: Mapping[str, str] = field(default_factory=dict)
    trained_ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
