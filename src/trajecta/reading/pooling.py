"""A workspace's sources as one cohort: each study's exports merged, and the studies pooled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.table import RESERVED_COLUMNS, TEXT_COLUMNS, Cohort, FlowStep
from trajecta.errors import UserError, first_few
from trajecta.reading.exports import Changes, common_snps, merge_export
from trajecta.reading.overlap import same_people
from trajecta.reading.request import Request
from trajecta.reading.study import Description, Study

if TYPE_CHECKING:
    from trajecta.reading.source import Source

MAX_UNIT_RATIO = 30  # between two studies' medians; the nearest units, mm2 and cm2, are 100 apart
_OWN_KEYS = {"visits", "scans", "genotypes", "distinct_people"}  # a later export inherits the rest


@dataclass(frozen=True)
class Exports:
    """A study as its exports so far give it."""

    cohort: Cohort
    options: dict[str, Any]  # the keys that a later export's source inherits
    first_visits: pd.DataFrame
    distinct_people: bool
    changes: Changes | None = None  # that the latest made


def read_cohort(sources: Sequence["Source"], root: Path) -> Cohort:
    """The cohort to train on. Paths are relative to `root`."""
    return pool(read_studies(sources, root))


def read_studies(sources: Sequence["Source"], root: Path) -> list[Exports]:
    """A source whose `study` names an earlier one's is a later export of it, and is merged in."""
    studies: list[Exports] = []
    for source in sources:
        names = [study.cohort.study for study in studies]
        if source.study in names:
            at = names.index(source.study)
            studies[at] = with_export(studies[at], source, root)
            continue
        options = source.model_dump(exclude_defaults=True, exclude=_OWN_KEYS)
        found = _read(source, root, options)
        require_inputs(source.visits, found)
        studies.append(Exports(found.cohort, options, found.first_visits, source.distinct_people))
    return studies


def with_export(study: Exports, source: "Source", root: Path) -> Exports:
    """`study` with a later export of it merged in."""
    earlier = study.cohort
    options = study.options | source.model_dump(exclude_defaults=True, exclude=_OWN_KEYS)
    known = {"covariate_kinds": _kinds(earlier), "earlier_measures": earlier.measures}
    found = _read(source, root, options | known, study.first_visits)
    _require_alike([earlier, replace(found.cohort, study=source.visits)])
    cohort, changes = merge_export(earlier, found.cohort)
    first_visits = pd.concat([study.first_visits, found.first_visits])
    first_visits = first_visits[~first_visits.index.duplicated()]
    return Exports(cohort, options, first_visits, study.distinct_people, changes)


def require_inputs(visits: str | Path, found: Description) -> None:
    """Refuse a study that has nothing to learn from, with the reason for each column."""
    if not (found.cohort.measures or found.cohort.covariates):
        reasons = "".join(f"\n  {header} {why}" for header, why in list(found.left.items())[:20])
        raise UserError(
            f"{visits} has no measure to learn from. List the columns to use under `measures` "
            f"(--measure) or, if they describe the person, `covariates` (--covariate).{reasons}"
        )


def pool(studies: Sequence[Exports]) -> Cohort:
    """The first study keeps its ids, and a later one's become `study:id`.

    Adding a study at the end therefore moves nobody between the training and test sides.
    """
    first, *later = cohorts = [study.cohort for study in studies]
    if not later:
        return first
    for one, other in combinations(studies, 2):
        _require_other_people(one.cohort, other)
    names = [cohort.study for cohort in cohorts]
    if len(set(names)) < len(names):
        raise UserError(
            f"The sources are named {', '.join(names)}. If they hold different people, give each "
            "its own `study`. Give a later export of a study that study's name as its `study`."
        )
    _require_alike(cohorts)
    visits = pd.concat([first.visits, *map(_prefixed, later)], ignore_index=True)
    people = sum(len(cohort.offsets) - 1 for cohort in cohorts)
    if visits["subject"].nunique() < people:
        raise UserError(f"Ids in {first.study} already start with a later study's name. Rename it.")
    reserved = [name for name in RESERVED_COLUMNS if name in visits]
    kinds = {name: kind for cohort in cohorts for name, kind in _kinds(cohort).items()}
    labels = [
        name for name in visits.columns if name in TEXT_COLUMNS[1:] or kinds.get(name) == "category"
    ]
    steps = (
        replace(step, what=f"{cohort.study}: {step.what}")
        for cohort in cohorts
        for step in cohort.flow
    )
    visits = visits[[*reserved, *visits.columns.drop(reserved)]]
    return replace(
        first,
        visits=visits.astype(dict.fromkeys(labels, "category")),
        study="+".join(names),
        simulated=any(cohort.simulated for cohort in cohorts),
        genotypes=_pooled_genotypes(cohorts),
        flow=(*steps, FlowStep("in the cohort", people, len(visits))),
        provenance={},
        covariates=tuple(kinds),
    )


def _read(
    source: "Source", root: Path, options: dict[str, Any], earlier: pd.DataFrame | None = None
) -> Description:
    files: dict[str, Any] = {"scans": source.scans, "genotypes": source.genotypes, "root": root}
    return Study(root / source.visits, Request(for_training=True, **files, **options)).read(earlier)


def _kinds(cohort: Cohort) -> dict[str, str]:
    numbers = cohort.visits.select_dtypes(float).columns
    return {name: "number" if name in numbers else "category" for name in cohort.covariates}


def _require_other_people(earlier: Cohort, later: Exports) -> None:
    if not later.distinct_people and (shared := same_people(earlier, later.cohort)):
        raise UserError(
            f"About {shared:,} people of the source {later.cohort.study} are also in "
            f"{earlier.study}. They would count twice, and be both trained and tested on. To merge "
            f"the two by id, give the later source `study: {earlier.study}`, as `trajecta add` "
            "does. If they are different people after all, give it `distinct_people: true`."
        )


def _require_alike(cohorts: Sequence[Cohort]) -> None:
    for one, other in combinations(cohorts, 2):
        if (one.stages, one.event_index) != (other.stages, other.event_index):
            raise UserError(
                f"{one.study} and {other.study} differ in their stages or event. Give both the "
                "same `stages` and `event`."
            )
        uses = [dict.fromkeys(each.measures, "measure") | _kinds(each) for each in (one, other)]
        if mixed := [name for name, use in uses[0].items() if uses[1].get(name, use) != use]:
            raise UserError(
                f"{one.study} and {other.study} differ on whether {first_few(mixed)} is a measure, "
                "a numeric covariate or a category. List and code it alike in both."
            )
    _require_same_units(cohorts)


def _prefixed(cohort: Cohort) -> pd.DataFrame:
    names = [name for name in ("subject", "site") if name in cohort.visits]
    prefixed = {name: f"{cohort.study}:" + cohort.visits[name].astype("str") for name in names}
    return cohort.visits.assign(**prefixed)


def _require_same_units(cohorts: Sequence[Cohort]) -> None:
    medians = pd.DataFrame(
        {
            cohort.study: cohort.visits[
                [name for name in cohort.measures if is_imaging(name)]
            ].median()
            for cohort in cohorts
        }
    )
    medians = medians.where(medians > 0)
    for name in medians.index[medians.max(axis=1) > MAX_UNIT_RATIO * medians.min(axis=1)]:
        row = medians.loc[name]
        raise UserError(
            f"{name} is in different units in {row.idxmin()} and {row.idxmax()}: its medians are "
            f"{row.min():g} and {row.max():g}. Convert one, or leave it out of `measures`."
        )


def _pooled_genotypes(cohorts: Sequence[Cohort]) -> Genotypes | None:
    if not (snps := common_snps(cohorts)):
        return None
    counts = [
        cohort.genotypes.aligned(snps).counts
        if cohort.genotypes
        else np.full((len(cohort.offsets) - 1, len(snps)), MISSING, dtype=np.int8)
        for cohort in cohorts
    ]
    return Genotypes(snps, np.concatenate(counts))
