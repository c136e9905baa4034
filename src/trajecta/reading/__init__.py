"""Users' files to a cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trajecta.cohort.measures import canonical_name
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError, unknown_name
from trajecta.reading.dates import DateOrder
from trajecta.reading.findings import Problem, ReadingError
from trajecta.reading.pooling import pool
from trajecta.reading.study import Description, read_study

if TYPE_CHECKING:
    from trajecta.reading.source import Source
else:

    def __getattr__(name):
        # Source needs pydantic, whose import would double the time to score a small file.
        if name != "Source":
            raise AttributeError(name)
        from trajecta.reading.source import Source

        return Source


__all__ = [
    "Description",
    "Problem",
    "ReadingError",
    "Source",
    "describe_source",
    "read_cohort",
    "read_file",
]


def read_cohort(sources: Sequence["Source"], root: Path) -> Cohort:
    """The cohort to train on. Paths are relative to `root`."""
    cohorts = []
    for source in sources:
        study = read_study(root=root, for_training=True, **dict(source))
        _require_measures(source, study)
        cohorts.append(study.cohort)
    return pool(cohorts)


def read_file(
    path: Path,
    format: str | None = None,
    *,
    measures: Sequence[str] | None = None,
    genotypes: Path | None = None,
    scans: Sequence[Path] = (),
    date_order: DateOrder | None = None,
) -> Cohort:
    """People to score: whichever of `measures` the file has, whether or not they vary.

    A measure that the file holds as left and right is summed.
    """
    return read_study(
        path, format, scans, genotypes, date_order, for_training=False, measures=measures
    ).cohort


def describe_source(
    path: Path,
    format: str | None = None,
    *,
    genotypes: Path | None = None,
    scans: Sequence[Path] = (),
    date_order: DateOrder | None = None,
) -> Description:
    """What training would make of a file, with the reason for each column that it would leave."""
    return read_study(path, format, scans, genotypes, date_order, for_training=True)


def _require_measures(source: "Source", study: Description) -> None:
    for name in source.measures or ():
        if canonical_name(name) not in study.taken:
            known = [*study.taken, *map(canonical_name, study.left)]
            raise unknown_name(f"measure of {source.visits}", name, known)
    if not study.taken:
        reasons = "".join(f"\n  {header} {why}" for header, why in list(study.left.items())[:20])
        raise UserError(
            f"{source.visits} has no measure to learn from. List the columns to use under "
            f"`measures`.{reasons}"
        )
