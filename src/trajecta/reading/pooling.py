"""Several studies as one cohort."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.table import RESERVED_COLUMNS, TEXT_COLUMNS, Cohort, FlowStep
from trajecta.errors import UserError

_UNIT_RATIO = 30  # between two studies' medians; the nearest units, mm2 and cm2, are 100 apart


def pool(cohorts: Sequence[Cohort]) -> Cohort:
    """The first study keeps its ids, and a later one's become `study:id`.

    Adding a study at the end therefore moves nobody between the training and test sides.
    """
    first, *later = cohorts
    if not later:
        return first
    names = [cohort.study for cohort in cohorts]
    if len(set(names)) < len(names):
        raise UserError(
            f"The sources are named {', '.join(names)}. Give each its own `study`, "
            "which keeps their ids apart."
        )
    _require_same_units(cohorts)
    tables = [first.visits, *map(_prefixed, later)]
    visits = pd.concat(tables, ignore_index=True)
    people = sum(len(cohort.offsets) - 1 for cohort in cohorts)
    if visits["subject"].nunique() < people:
        raise UserError(f"Ids in {first.study} already start with a later study's name. Rename it.")
    reserved = [name for name in RESERVED_COLUMNS if name in visits]
    labels = {name: "category" for name in TEXT_COLUMNS[1:] if name in visits}
    steps = (
        replace(step, what=f"{cohort.study}: {step.what}")
        for cohort in cohorts
        for step in cohort.flow
    )
    return Cohort(
        visits[[*reserved, *visits.columns.drop(reserved)]].astype(labels),
        study="+".join(names),
        simulated=any(cohort.simulated for cohort in cohorts),
        genotypes=_pooled_genotypes(cohorts),
        flow=(*steps, FlowStep("in the cohort", people, len(visits))),
    )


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
    for name in medians.index[medians.max(axis=1) > _UNIT_RATIO * medians.min(axis=1)]:
        row = medians.loc[name]
        raise UserError(
            f"{name} is in different units in {row.idxmin()} and {row.idxmax()}: its medians are "
            f"{row.min():g} and {row.max():g}. Convert one, or leave it out of `measures`."
        )


def _pooled_genotypes(cohorts: Sequence[Cohort]) -> Genotypes | None:
    """Every study's SNPs, each counted on the allele of the first study that has it."""
    counted: dict[str, str] = {}
    for cohort in cohorts:
        for name in cohort.genotypes.snps if cohort.genotypes else ():
            counted.setdefault(name.rpartition("_")[0], name)
    if not counted:
        return None
    snps = tuple(counted.values())
    counts = [
        cohort.genotypes.aligned(snps).counts
        if cohort.genotypes
        else np.full((len(cohort.offsets) - 1, len(snps)), MISSING, dtype=np.int8)
        for cohort in cohorts
    ]
    return Genotypes(snps, np.concatenate(counts))
