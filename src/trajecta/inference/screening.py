"""What makes a risk less sure, and where there is none to give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.genotypes import MISSING
from trajecta.cohort.histories import DEMOGRAPHICS, LEVEL_MARK, STAGES, Histories, stage_indicators
from trajecta.errors import UserError, first_few
from trajecta.features.preparation import HEAD_SIZE, Preparation
from trajecta.features.ranges import PERSONAL, InputRanges, input_table, numeric_inputs

NO_RESULT = "no result"  # starts the flag that says why
FRESH_YEARS = 2.0  # an older value is flagged
MIN_VALUE_YEARS = 5.0  # a value is used for this long, or as long as such values were in training
AGE_MARGIN = 10.0  # years beyond the training range


@dataclass(frozen=True)
class Screening:
    flags: list[list[str]]  # for each point
    withheld: Mask  # (points,)
    too_old: Mask  # (points, measures) which are to be taken as never measured


class Screen:
    """One model's checks of its input. `read` names the prepared measures that reach it."""

    def __init__(
        self,
        name: str,
        contract: dict[str, Any],
        preparation: Preparation,
        ranges: InputRanges,
        read: set[str] | None = None,
        snps: tuple[str, ...] = (),
    ) -> None:
        self._name, self._preparation, self._ranges = name, preparation, ranges
        self._covariates: dict[str, str] = contract.get("study_covariates", {})
        self._stages: tuple[str, ...] = tuple(contract.get("stages", STAGES))
        self._task, self._snps = contract["task"], snps
        limits = contract.get("max_value_years")  # which a bundle of format 1 does not know
        measures = preparation.inputs
        self._fresh = np.array([np.inf if own == HEAD_SIZE else FRESH_YEARS for own in measures])
        self._usable = np.maximum(
            [limits[own] if limits else np.inf for own in measures], self._fresh
        )
        self._is_read = np.array([read is None or own in read for own in preparation.measures])
        self._sources = np.array(
            [np.isin(measures, [*preparation.sources(own)]) for own in preparation.derived]
        )

    def __call__(self, histories: Histories, points: Ints) -> Screening:
        """Judge each point by the visits up to it. Impossible input is refused, never scored."""
        measures, ranges = self._preparation.inputs, self._ranges
        if measures and not any(name in histories.measures for name in measures):
            raise UserError(
                f"None of the measures of {self._name} is in the input. "
                f"It reads: {', '.join(measures)}."
            )
        table = input_table(numeric_inputs(histories, measures, self._covariates))
        ranges.require_possible([(table, histories)])
        years = _years_since(
            np.hstack([~np.isnan(table), ranges.unusual(table)]), histories, points
        )
        own, width = years[:, len(PERSONAL) : len(PERSONAL) + len(measures)], table.shape[1]
        missing, too_old = np.isnan(own), own > self._usable
        flags: list[list[str]] = [[] for _ in points]
        _add(flags, "outside the training range", years[:, width:] >= 0, ranges.names)
        _add(flags, "missing", missing, measures)
        _add(flags, f"over {FRESH_YEARS:g} years old", (own > self._fresh) & ~too_old, measures)
        _add(flags, "too old to use", too_old, measures)
        self._flag_scanners(histories, points, flags)
        self._flag_genotypes(histories, points, flags)
        has_covariate = self._flag_covariates(histories, points, flags)

        age, (youngest, oldest) = histories.age[points], ranges.usual[:, 0]
        has_input = (own <= self._usable).any(axis=1) if measures else has_covariate
        if self._preparation.formulas:
            usable = own <= self._usable, self._flag_derived(histories, points, too_old, flags)
            has_input = (np.hstack(usable) & self._is_read).any(axis=1)
        reasons = {
            "no recent value of any input that the model reads": ~has_input,
            "the age is far outside the training ages": (age < youngest - AGE_MARGIN)
            | (age > oldest + AGE_MARGIN),
            **self._check_stage(histories, points, flags),
        }
        withheld = np.zeros(len(points), dtype=bool)
        for reason, found in reasons.items():
            withheld |= found
            for point in found.nonzero()[0]:
                flags[point].insert(0, f"{NO_RESULT}: {reason}")
        return Screening(flags, withheld, too_old)

    def _flag_derived(
        self, histories: Histories, points: Ints, too_old: Mask, flags: list[list[str]]
    ) -> Mask:
        """Returns, for each point, which derived measures have a value that can be used."""
        names = tuple(self._preparation.derived)
        values, undefined = self._preparation.derive(histories)
        years = _years_since(np.hstack([~np.isnan(values), undefined]), histories, points)
        known, undefined = np.hsplit(years >= 0, 2)
        is_read = self._is_read[-len(names) :]
        _add(flags, "undefined at a visit, and left out there", undefined & is_read, names)
        _add(flags, "missing derived measure", ~known & ~undefined & is_read, names)
        usable: Mask = known & ~(too_old @ self._sources.T)
        return usable

    def _flag_scanners(self, histories: Histories, points: Ints, flags: list[list[str]]) -> None:
        known = self._preparation.scanners
        if known and (unseen := sorted(set(histories.scanner).difference(known, [""]))):
            used = histories.scanner[:, None] == np.array(unseen, dtype=object)
            _add(flags, "unseen scanner", _years_since(used, histories, points) >= 0, tuple(unseen))

    def _flag_genotypes(self, histories: Histories, points: Ints, flags: list[list[str]]) -> None:
        if not self._snps:
            return
        lacking = np.ones(len(histories.subjects), dtype=bool)
        if histories.genotypes:
            lacking = histories.genotypes.aligned(self._snps).counts.max(axis=1) == MISSING
        for point in np.flatnonzero(lacking[histories.person[points]]):
            flags[point].append("missing genotypes")

    def _flag_covariates(self, histories: Histories, points: Ints, flags: list[list[str]]) -> Mask:
        """Returns which points have any of the study's covariates."""
        if not self._covariates:
            return np.zeros(len(points), dtype=bool)
        names, columns = tuple(self._covariates), self._preparation.covariates[len(DEMOGRAPHICS) :]
        table = histories.with_covariates(columns).covariates[points]
        owners = np.array([column.partition(LEVEL_MARK)[0] for column in columns])
        totals = np.column_stack([table[:, owners == name].sum(axis=1) for name in names])
        is_category = np.array([kind == "category" for kind in self._covariates.values()])
        _add(flags, "missing covariate", np.isnan(totals), names)
        _add(flags, "category rare or unseen in training", is_category & (totals == 0), names)
        return np.asarray(~np.isnan(totals).all(axis=1))

    def _check_stage(
        self, histories: Histories, points: Ints, flags: list[list[str]]
    ) -> dict[str, Mask]:
        if self._task["kind"] != "conversion":
            return {}
        stages, target = self._stages, self._task["to_stage"]
        indicators = histories.with_covariates(DEMOGRAPHICS + stage_indicators(stages)).covariates
        stage = indicators[:, len(DEMOGRAPHICS) :] @ np.arange(1, len(stages))
        if np.isnan(stage).all():
            return {}
        now, reached = stage[points], stage >= stages.index(target)
        start = self._task["from_stage"]
        for point in ((np.abs(now - stages.index(start)) > 0) & ~reached[points]).nonzero()[0]:
            flags[point].append(
                f"diagnosed {stages[int(now[point])]}, and the model is for {start}"
            )
        earlier = _years_since(reached[:, None], histories, points) > 0
        _add(flags, "diagnosed at an earlier visit", earlier, (target,))
        later = range(stages.index(target), len(stages))
        return {f"already diagnosed {stages[k]}": now == k for k in later}


def value_age_limits(histories: Histories, points: Ints) -> dict[str, float]:
    """For each measure, the years after which a value is older than any but 1% in training."""
    years = np.nan_to_num(_years_since(~np.isnan(histories.values), histories, points))
    limits = np.maximum(np.ceil(np.quantile(years, 0.99, axis=0)), MIN_VALUE_YEARS)
    return dict(zip(histories.measures, limits.tolist(), strict=True))


def _years_since(happened: Mask, histories: Histories, points: Ints) -> Floats:
    """(points, columns) since the person's latest row where it `happened`; NaN if there is none."""
    latest = np.maximum.accumulate(
        happened * np.arange(1, len(happened) + 1, dtype=np.int32)[:, None]
    )[points]
    is_own = latest > histories.offsets[histories.person[points], None]
    return np.where(is_own, histories.age[points, None] - histories.age[latest - 1], np.nan)


def _add(flags: list[list[str]], finding: str, found: Mask, names: tuple[str, ...]) -> None:
    if not found.any():
        return
    worded: dict[bytes, str] = {}
    for point in np.flatnonzero(found.any(axis=1)):
        if (key := found[point].tobytes()) not in worded:
            worded[key] = f"{finding}: {first_few([names[c] for c in found[point].nonzero()[0]])}"
        flags[point].append(worded[key])
