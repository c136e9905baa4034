"""Users' files to a cohort."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trajecta.cohort.measures import canonical_name
from trajecta.cohort.reading.dates import DateOrder
from trajecta.cohort.reading.findings import Problem, ReadingError
from trajecta.cohort.reading.pooling import pool
from trajecta.cohort.reading.source import Description, Source
from trajecta.cohort.reading.study import read_study
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError, unknown_name

__all__ = [
    "Description",
    "Problem",
    "ReadingError",
    "Source",
    "describe_source",
    "read_cohort",
    "read_file",
]


def read_cohort(sources: Sequence[Source], root: Path) -> Cohort:
    """The cohort to train on. Paths are relative to `root`."""
    studies = [read_study(source, root, for_training=True) for source in sources]
    for source, study in zip(sources, studies, strict=True):
        _require_measures(source, study)
    settings = [
        source.model_dump(mode="json") | {"format": study.format, "measures": list(study.taken)}
        for source, study in zip(sources, studies, strict=True)
    ]
    return replace(pool([study.cohort for study in studies]), provenance={"sources": settings})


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
    source = _source(path, format, measures, genotypes, scans, date_order)
    return read_study(source, Path(), for_training=False).cohort


def describe_source(
    path: Path,
    format: str | None = None,
    *,
    genotypes: Path | None = None,
    scans: Sequence[Path] = (),
    date_order: DateOrder | None = None,
) -> Description:
    """What training would make of a file, with the reason for each column that it would leave."""
    source = _source(path, format, None, genotypes, scans, date_order)
    return read_study(source, Path(), for_training=True)


def _source(
    path: Path,
    format: str | None,
    measures: Sequence[str] | None,
    genotypes: Path | None,
    scans: Sequence[Path],
    date_order: DateOrder | None,
) -> Source:
    return Source(
        visits=str(path),
        format=format,
        measures=None if measures is None else tuple(measures),
        genotypes=str(genotypes) if genotypes else None,
        scans=tuple(map(str, scans)),
        date_order=date_order,
    )


def _require_measures(source: Source, study: Description) -> None:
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
