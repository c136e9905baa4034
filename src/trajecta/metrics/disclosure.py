"""Keeping small groups out of what is published, even by subtraction from a total."""

from collections.abc import Sequence

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.points import Points
from trajecta.metrics.resampling import count_people

MAX_STEPS = 30
# Cuts lie on this grid, so that none is a person's own risk.
RISK_GRID = 1 / (1 + np.exp(-np.linspace(-9, 9, 361)))


def rarest_outcome(points: Points, group: Ints | None = None) -> Ints:
    """(groups,) the number of people who have the group's rarest outcome.

    Those who died first do not count, as they were not followed to the horizon.
    """
    group = np.zeros(len(points), dtype=np.int64) if group is None else group
    shape = group.max(initial=0) + 1, len(points.classes)
    known = (points.evidence >= 0) & ~points.died_first
    people = points.person.max(initial=0) + 1
    cell = np.ravel_multi_index((group[known], points.evidence[known]), shape)
    distinct = np.unique(cell * people + points.person[known]) // people
    counts: Ints = np.bincount(distinct, minlength=np.prod(shape)).reshape(shape).min(axis=1)
    return counts


def is_small(people: int, smallest: int) -> bool:
    return 0 < people < smallest


def count_converters(points: Points, smallest: int) -> int | None:
    """The people who were seen to have the last outcome, or None if they or the rest are few."""
    converters = count_people(points.person[points.evidence == len(points.classes) - 1])
    rest = count_people(points.person) - converters
    return None if is_small(converters, smallest) or is_small(rest, smallest) else converters


def withheld(people: Sequence[int], smallest: int) -> Mask:
    """Which parts of a published total to hide: the small ones, and the largest to cover them."""
    counts = np.array(people)
    hidden: Mask = (counts > 0) & (counts < smallest)
    hidden[counts.argmax()] |= hidden.any()
    return hidden


def pool_groups(points: Points, level: Ints, ordered: bool, smallest: int) -> Ints:
    """(levels,) the group in which each level is shown, such that every group has `smallest`
    people with each outcome. No one is left out, so there is no remainder to work out."""
    group = np.arange(level.max() + 1)
    while group.max() > 0:
        strength = rarest_outcome(points, group[level])
        weak, weakest = np.flatnonzero(strength < smallest), strength.argmin()
        if not len(weak):
            break
        if ordered:
            beside = [g for g in (weakest - 1, weakest + 1) if 0 <= g < len(strength)]
            weak = np.array([weakest, min(beside, key=strength.__getitem__)])
        elif len(weak) == 1:
            weak = np.argsort(strength, kind="stable")[:2]
        group = np.unique(np.where(np.isin(group, weak), weak.max(), group), return_inverse=True)[1]
    return group


def risk_cuts(risk: Floats, person: Ints, smallest: int) -> Floats:
    """Rising thresholds with at least `smallest` people below, between and above them."""
    order = np.argsort(risk)
    person, cuts, start = person[order], [], 0
    ends, first = np.unique(np.searchsorted(risk[order], RISK_GRID), return_index=True)
    for end, cut in zip(ends, RISK_GRID[first], strict=True):
        if end - start >= len(risk) / MAX_STEPS and all(
            count_people(part) >= smallest for part in (person[start:end], person[end:])
        ):
            cuts.append(cut)
            start = end
    return np.array(cuts)
