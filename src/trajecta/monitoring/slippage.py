"""Whether a model does clearly worse on new follow-up than it did in cross-validation."""

from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, xlogy

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.outcomes import visit_outcomes
from trajecta.cohort.points import CONVERSION_CLASSES, UNLABELLED, Points
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, visits_before_onset
from trajecta.features.encoder import from_npz
from trajecta.inference.risk import RiskModel
from trajecta.metrics.disclosure import pool_groups
from trajecta.metrics.follow_up import MIN_YEARS, Accuracy, FollowUp, accuracy, follow
from trajecta.training.held_out import BASELINE, Baseline, require_curves

SLIPPED, STEADY, TOO_FEW = "slipped", "steady", "too few outcomes"
# The chance of a false alarm that each test may have. They add up to 3%, which leaves room under
# 5% for what they do not allow for, such as the final model differing from those of the folds.
ALPHA_RATIO, ALPHA_AUC, ALPHA_GROUPS = 0.022, 0.003, 0.005
# Smaller changes raise no alarm, however certain they are.
MIN_RATIO, MIN_AUC_DROP = 1.15, 0.03
# The cohort's own people come back older and with longer histories than the model was trained on.
# With nothing changed, that alone moves the figures by up to this much, so the tests allow for it.
LATER_VISITS_RATIO, LATER_VISITS_AUC = 1.2, 0.02
MIN_EXPECTED = 25  # onsets; with fewer, a ratio's 95% interval spans over 1.5 times either way
MIN_ONSETS_FOR_AUC = 10
RISK_GROUPS = 5
MAX_NAMED = 2


@dataclass(frozen=True)
class Seen:
    """What was known of each person when the model was made. Both are (people,)."""

    until_age: Floats  # last known well; -inf for someone new, and inf if their onset was known
    learned: Mask  # whether the model was fitted on them

    @classmethod
    def of(cls, cohort: Cohort, task: Task, learned: Mask) -> Self:
        """For the people of a cohort that the model was made from."""
        outcomes = visit_outcomes(cohort, task.stage_indexes(cohort.stages)[1], learned)
        first = outcomes.take(cohort.offsets[:-1])
        well = np.nan_to_num(first.age + first.well, nan=0)
        return cls(np.where(first.seen_ill, np.inf, well), learned)

    def take(self, which: Ints) -> Self:
        """For other people, each given by their position here, or by -1 if they are new."""
        return type(self)(
            np.append(self.until_age, -np.inf)[which], np.append(self.learned, False)[which]
        )


@dataclass(frozen=True)
class Group:
    name: str
    accuracy: Accuracy
    alarms: list[str]


@dataclass(frozen=True)
class Slippage:
    baseline: Baseline
    overall: Group  # all the follow-up since the model was made
    by_factor: dict[str, list[Group]]
    hidden: list[Group]  # that raised an alarm, and are too small for their figures to be shown
    by_risk: list[Accuracy]  # in groups of rising risk
    earlier: Accuracy  # the test people's follow-up from before, which decides nothing
    new_visits: Mask  # (visits,) those at risk that the model's cohort did not have

    @property
    def alarms(self) -> list[str]:
        """A sentence for each finding. The table marks its own rows, so few of those are named."""
        rows = [self.overall, *chain(*self.by_factor.values())]
        sentences = []
        for alarm in dict.fromkeys(chain(*(group.alarms for group in rows + self.hidden))):
            shown, hidden = (
                [group.name for group in groups if alarm in group.alarms]
                for groups in (rows, self.hidden)
            )
            if len(shown) > MAX_NAMED + 1:
                shown[MAX_NAMED:] = [f"{len(shown) - MAX_NAMED} more rows"]
            where = f" ({'; '.join(shown)})" * bool(shown)
            pooled = f" Of the groups that were pooled, this holds for {', '.join(hidden)}."
            sentences.append(f"{alarm}{where}." + pooled * bool(hidden))
        return sentences

    @property
    def verdict(self) -> str:
        if self.alarms:
            return SLIPPED
        return STEADY if self.overall.accuracy.expected >= MIN_EXPECTED else TOO_FEW


def check_slippage(model: RiskModel, cohort: Cohort, seen: Seen, smallest: int = 10) -> Slippage:
    """Test calibration and discrimination, overall and by kind of person, year and site.

    Groups with under `smallest` people with either outcome are pooled.
    """
    task = require_curves(model.bundle, "monitor")
    baseline = from_npz(Baseline, model.bundle.files[BASELINE])
    visits, at_risk = visits_before_onset(cohort, task)
    points = visits.take(at_risk)
    hazards: Floats = np.empty((0, 2, len(model.edges) - 1))
    if len(points):
        hazards = model.hazards(cohort.histories, points.rows)
    asked = visits, points, hazards, model.edges[:-1], baseline.min_years
    until = seen.until_age[points.person]
    new, whole = follow(*asked, until), follow(*asked)
    is_known = seen.until_age > -np.inf
    earlier = whole.take((is_known & ~seen.learned)[whole.person] & ~np.isin(whole.rows, new.rows))

    def judged(name: str, which: Mask, alpha_ratio: float, alpha_auc: float) -> Group:
        own = new.take(which)
        now = accuracy(own, baseline.points_an_onset)
        later = float(own.years @ is_known[own.person] / max(own.years.sum(), MIN_YEARS))
        alarms = _miscalibrated(now, baseline, LATER_VISITS_RATIO**later, alpha_ratio)
        alarms += _ranks_worse(now, baseline, LATER_VISITS_AUC * later, alpha_auc)
        return Group(name, now, alarms)

    kinds = np.where(seen.learned, "Training people", "Test people")
    years, sites = cohort.numbers("year")[new.rows], cohort.labels("site")[new.rows]
    factors = {
        "people": np.where(is_known, kinds, "New people")[new.person],
        "year": np.where(np.isnan(years), "Undated", np.nan_to_num(years).astype(int).astype(str)),
        "site": np.where(sites == "", "No site", "Site " + sites),
    }
    splits = {
        factor: _split(new, labels, factor, smallest, baseline.points_an_onset)
        for factor, labels in factors.items()
    }
    tests = 2 * sum(len(shown) + len(small) for shown, small in splits.values())
    alpha, by_factor, hidden = ALPHA_GROUPS / max(tests, 1), {}, []
    for factor, (shown, small) in splits.items():
        if shown:
            by_factor[factor] = [judged(*each, alpha, alpha) for each in shown.items()]
        hidden += [judged(*each, alpha, alpha) for each in small.items()]

    new_visits = np.zeros(len(cohort.visits), dtype=bool)
    new_visits[points.rows] = cohort.histories.age[points.rows] > until + MIN_YEARS
    return Slippage(
        baseline,
        judged("All new follow-up", np.ones(len(new.rows), dtype=bool), ALPHA_RATIO, ALPHA_AUC),
        by_factor,
        [group for group in hidden if group.alarms],
        [accuracy(new.take(which)) for which in _risk_groups(new, smallest)],
        accuracy(earlier),
        new_visits,
    )


def _miscalibrated(now: Accuracy, then: Accuracy, allowed: float, alpha: float) -> list[str]:
    """By the likelihood ratio test that two Poisson rates lie within `allowed` of each other.

    It takes two samples, since the model's own level is only as sure as its training onsets.
    """
    if not (now.expected and then.onsets):
        return []
    onsets, expected = np.array(
        [[own.onsets / own.dispersion, own.expected / own.dispersion] for own in (now, then)]
    ).T
    ratio, before = onsets / expected
    expected[0] *= np.clip(ratio / before, 1 / allowed, allowed)
    deviance = 2 * xlogy(onsets, onsets / expected * expected.sum() / onsets.sum()).sum()
    if 2 * ndtr(-np.sqrt(max(deviance, 0))) >= alpha:
        return []
    if ratio > MIN_RATIO * max(before, 1):
        return ["Its risks are too low: there are more onsets than it expects"]
    if ratio < min(before, 1) / MIN_RATIO:
        return ["Its risks are too high: there are fewer onsets than it expects"]
    return []


def _ranks_worse(now: Accuracy, then: Accuracy, allowed: float, alpha: float) -> list[str]:
    drop, error = then.auc - now.auc, np.sqrt(now.auc_variance + then.auc_variance)
    is_large = now.onsets >= MIN_ONSETS_FOR_AUC and drop > MIN_AUC_DROP
    if is_large and drop - allowed > -ndtri(alpha) * error:
        return ["It tells who will convert less well than it did"]
    return []


def _split(
    seen: FollowUp, labels: Array, factor: str, smallest: int, points_an_onset: float
) -> tuple[dict[str, Mask], dict[str, Mask]]:
    """The groups to show, and those that were pooled though many onsets were expected of them.

    A site that has stopped recording diagnoses has no onsets, and pooling alone would hide that.
    """
    level, names = pd.factorize(labels, sort=True)
    if len(names) < 2:
        return {}, {}
    group = _pooled(seen, level, factor == "year", smallest)
    sizes, expected = np.bincount(group), np.bincount(level, seen.hazard_well) / points_an_onset
    order = np.arange(len(sizes)) if factor == "year" else np.argsort(sizes, kind="stable")
    shown = {_name(names[group == k], factor): group[level] == k for k in order}
    small = np.flatnonzero((sizes[group] > 1) & (expected >= smallest))
    return shown if len(shown) > 1 else {}, {str(names[k]): level == k for k in small}


def _pooled(seen: FollowUp, level: Array, ordered: bool, smallest: int) -> Array:
    # Someone who converts later does not count as a person without onset, or a group could be
    # left with its onsets withheld, and they would follow from the total.
    converts = np.isin(seen.person, seen.person[seen.onset])
    label = np.select([seen.onset, converts], [1, UNLABELLED], 0)
    points = Points.labelled(seen.rows, seen.person, label, 0, CONVERSION_CLASSES)
    return pool_groups(points, level, ordered, smallest)


def _risk_groups(seen: FollowUp, smallest: int) -> list[Mask]:
    if not len(seen.risk):
        return []
    cuts = np.quantile(seen.risk, np.arange(1, RISK_GROUPS) / RISK_GROUPS)
    level = np.unique(cuts.searchsorted(seen.risk), return_inverse=True)[1]
    group = _pooled(seen, level, True, smallest)
    return [group[level] == k for k in range(group.max() + 1)]


def _name(names: Array, factor: str) -> str:
    if len(names) <= MAX_NAMED:
        return " and ".join(names)
    return f"{names[0]} to {names[-1]}" if factor == "year" else f"{len(names)} other sites"
