"""A later export of a study, merged into what the earlier ones gave."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.table import OUTCOME_AGES, RESERVED_COLUMNS, TEXT_COLUMNS, Cohort, FlowStep
from trajecta.errors import UserError
from trajecta.reading.mapping import TRAITS
from trajecta.reading.overlap import recoded_people

MAX_SHIFT_YEARS = 0.1  # a visit whose age moves by less between exports is still that visit
MIN_SHARE_RESTATED = 0.8  # of its people's earlier visits, in an export that is cumulative
MAX_SHARE_OTHER_SEX = 0.2  # of the ids that two exports of one study share
_OUTCOME_PAIRS = (("event_age", "followup_age"), ("death_age", "alive_age"))


@dataclass(frozen=True)
class Changes:
    """What a later export changed. The lists of people hold their ids."""

    cumulative: bool
    new_people: list[str]
    with_new_visits: list[str]  # of those who were already in the study
    with_changed_values: list[str]
    with_removed_visits: list[str]
    absent_people: list[str]  # from a cumulative export; they stay in the study
    new_visits: int
    removed_visits: int
    changed_values: dict[str, int]  # by column; an outcome counts once for each person
    new_columns: list[str]
    absent_columns: list[str]  # the measures and covariates that the new visits lack


def merge_export(earlier: Cohort, later: Cohort) -> tuple[Cohort, Changes]:
    """Each visit once, with the later export's values where both have it.

    A cumulative export, which restates most of its people's visits, also removes the visits that it
    no longer has up to their latest, and empties the cells that it leaves empty. Any other export
    only adds and overwrites. Nobody is removed.
    """
    _require_one_study(earlier, later)
    old, new = (_as_text(cohort) for cohort in (earlier, later))
    source = _same_visits(old, new)  # for each new row, its row in `old`, or -1
    before = old.reindex(source).set_axis(new.index)
    restated = old.index.isin(source)
    # A visit that holds nothing that the export gives, such as a scan, is not the export's.
    content = old.columns.intersection([*later.measures, *{"diagnosis"} & {*new}])
    covered = old["subject"].isin(new["subject"]) & old[content].notna().any(axis=1)
    cumulative = bool(covered.any() and restated[covered].mean() >= MIN_SHARE_RESTATED)
    span = new["age"].groupby(new["subject"]).agg(["min", "max"]).reindex(old["subject"])
    within = old["age"].between(span["min"].to_numpy() - 1, span["max"].to_numpy() + 1)
    # A corrected birth date moves all of a person's visits, perhaps beyond their earlier span.
    had, kept = (
        each.groupby(old["subject"]).transform("sum") for each in (covered, covered & restated)
    )
    moved = (2 * kept < had) & (old["subject"].map(new["subject"].value_counts()) >= had)
    removed = covered & (within | moved) & ~restated & cumulative

    columns = list(dict.fromkeys([*RESERVED_COLUMNS, *old.columns, *new.columns]))
    columns = [name for name in columns if name in old or name in new]
    absent = before[old.columns.difference(new.columns)]
    after = pd.concat([new, absent], axis=1) if cumulative else new.combine_first(before)
    visits = pd.concat([old[~restated & ~removed], after])[columns]
    visits = visits.sort_values(["subject", "age"], ignore_index=True)
    _carry_facts(visits, old, new)

    compared = old.columns.intersection(new.columns).difference(["subject", *OUTCOME_AGES])
    changed = _differences(before[compared], after[compared])[source >= 0]
    outcomes = [name for name in OUTCOME_AGES if name in visits]
    was, now = (_by_person(table, outcomes) for table in (old, visits))
    revised = _differences(was, now.loc[was.index])
    is_known = new["subject"].isin(old["subject"])
    changes = Changes(
        cumulative,
        new_people=_ids(new[~is_known]),
        with_new_visits=_ids(new[is_known & (source < 0)]),
        with_changed_values=sorted(
            {*_ids(new[source >= 0][changed.any(axis=1)]), *revised.index[revised.any(axis=1)]}
        ),
        with_removed_visits=_ids(old[removed]),
        absent_people=_ids(old[~old["subject"].isin(new["subject"]) & cumulative]),
        new_visits=int((source < 0).sum()),
        removed_visits=int(removed.sum()),
        changed_values={
            str(name): int(count)
            for name, count in (*changed.sum().items(), *revised.sum().items())
            if count
        },
        new_columns=[name for name in new.columns if name not in old],
        absent_columns=[
            name for name in (*earlier.measures, *earlier.covariates) if name not in new
        ],
    )
    people = visits["subject"].nunique()
    steps = (
        *earlier.flow[:-1],
        *(replace(step, what=f"later export: {step.what}") for step in later.flow[:-1]),
        FlowStep(
            "given again, or removed, by a later export",
            new.loc[is_known, "subject"].nunique(),
            len(old) + len(new) - len(visits),
        ),
        FlowStep("in the cohort", people, len(visits)),
    )
    labels = [name for name in columns[1:] if visits[name].dtype.kind != "f"]
    merged = replace(
        earlier,
        visits=visits.astype(dict.fromkeys(labels, "category")),
        simulated=earlier.simulated or later.simulated,
        genotypes=_merged_genotypes(earlier, later, pd.Index(visits["subject"].unique())),
        flow=steps,
        covariates=tuple(dict.fromkeys([*earlier.covariates, *later.covariates])),
    )
    return merged, changes


def common_snps(cohorts: Sequence[Cohort]) -> tuple[str, ...]:
    """Every cohort's SNPs, each counted on the allele of the first cohort that has it."""
    counted: dict[str, str] = {}
    for cohort in cohorts:
        for name in cohort.genotypes.snps if cohort.genotypes else ():
            counted.setdefault(name.rpartition("_")[0], name)
    return tuple(counted.values())


def _require_one_study(earlier: Cohort, later: Cohort) -> None:
    was, now = (set(cohort.visits["subject"].unique()) for cohort in (earlier, later))
    spellings = {_loosely(subject): subject for subject in sorted(was - now)}
    for subject in sorted(now - was):
        if before := spellings.get(_loosely(subject)):
            raise UserError(
                f"The later export of {earlier.study} has the id {subject}, and the earlier one "
                f"{before}. One person would count as two. Write the ids as they were before."
            )
    if recoded := recoded_people(earlier, later):
        raise UserError(
            f"The later export of {earlier.study} has the visits of {recoded:,} people under other "
            "ids than before, so they would count twice. Give them their earlier ids."
        )
    one, two = (
        _by_person(_as_text(cohort), ["sex"])["sex"].dropna() for cohort in (earlier, later)
    )
    shared = one.index.intersection(two.index)
    if (other := (one[shared] != two[shared]).sum()) > max(MAX_SHARE_OTHER_SEX * len(shared), 2):
        raise UserError(
            f"{other:,} of the {len(shared):,} ids that the later export shares with "
            f"{earlier.study} have another sex. If these are other people, give their source a "
            "`study` of its own."
        )


def _loosely(subject: str) -> str:
    """The same for the spellings that a spreadsheet gives one id: 01234, 1,234 and 1234.0."""
    text = unicodedata.normalize("NFKC", subject).casefold()
    return re.sub(r"^0+|\.0$|[,. ](?=\d{3})", "", text)


def _as_text(cohort: Cohort) -> pd.DataFrame:
    visits = cohort.visits
    names = {*visits.select_dtypes("category"), *visits.columns.intersection([*TEXT_COLUMNS])}
    return visits.astype(dict.fromkeys(names, "str"))


def _same_visits(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    left = new[["subject", "age"]].sort_values("age")
    right = old[["subject", "age"]].assign(row=old.index, then=old["age"]).sort_values("age")
    found = pd.merge_asof(left, right, on="age", by="subject", direction="nearest")
    found = found.set_index(left.index)
    shift = (found["age"] - found["then"]).abs().sort_values()
    row: pd.Series = found["row"].reindex(shift.index).where(shift <= MAX_SHIFT_YEARS)
    return row.mask(row.duplicated()).fillna(-1).astype(int).sort_index()


def _carry_facts(visits: pd.DataFrame, old: pd.DataFrame, new: pd.DataFrame) -> None:
    """Give all of a person's rows their latest outcome, and later rows their traits."""
    for pair in _OUTCOME_PAIRS:
        was, now = (_by_person(table, list(pair)) for table in (old, new))
        # An export of new visits may give the end of follow-up, and be silent on the event.
        now = now.combine_first(was.drop(columns=new.columns, errors="ignore")).loc[now.index]
        stated = now[_by_person(new, list(pair)).notna().any(axis=1)]
        latest = pd.concat([was.drop(stated.index, errors="ignore"), stated])
        for name in visits.columns.intersection([*pair]):
            visits[name] = visits["subject"].map(latest[name]).astype(float)
    for name in visits.columns.intersection([*TRAITS]):
        visits[name] = visits[name].groupby(visits["subject"]).ffill()


def _by_person(visits: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return visits.reindex(columns=names).groupby(visits["subject"]).first()


def _differences(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Which cells differ by more than rounding."""
    return pd.DataFrame(
        {
            name: ~np.isclose(before[name], after[name], rtol=1e-6, equal_nan=True)
            if after[name].dtype.kind == before[name].dtype.kind == "f"
            else before[name].astype("str").fillna("") != after[name].astype("str").fillna("")
            for name in before
        },
        before.index,
    )


def _ids(visits: pd.DataFrame) -> list[str]:
    return list(visits["subject"].unique())


def _merged_genotypes(earlier: Cohort, later: Cohort, subjects: pd.Index) -> Genotypes | None:
    if not (snps := common_snps([earlier, later])):
        return None
    counts = np.full((len(subjects), len(snps)), MISSING, dtype=np.int8)
    for cohort in (earlier, later):
        if cohort.genotypes:
            rows = subjects.get_indexer(pd.Index(cohort.visits["subject"].unique()))
            own = cohort.genotypes.aligned(snps).counts
            counts[rows] = np.where(own == MISSING, counts[rows], own)
    return Genotypes(snps, counts)
