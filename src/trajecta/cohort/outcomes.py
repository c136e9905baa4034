"""What is known of each person's onset and death, with no horizon."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from trajecta.arrays import Floats, Ints, Mask
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError

MIN_DEATHS = 5  # fewer say too little about the rate of death, and are taken as lost to follow-up
DUE_QUANTILE = 0.9  # of the gaps between visits: by then the next visit was due
# Onsets recorded long after the person's last visit: beyond both limits, they come from a register.
MAX_LATE_ONSETS = 9
MAX_LATE_SHARE = 0.1


@dataclass(frozen=True)
class Outcomes:
    """What followed each of some visits, in years since that visit. Every array is (visits,).

    Onset lies after `well` and no later than `ill`, and is exact where the two are equal. Someone
    never seen ill may have converted unseen between `well` and `end`.
    """

    age: Floats  # at the visit
    assessed: Mask  # whether the visit itself showed the person to be well
    well: Floats  # last known free of the target stage; negative if the visit came after that
    ill: Floats  # first known at it; NaN if never
    end: Floats  # died, or last known alive
    died: Mask

    def take(self, which: Mask | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def seen_ill(self) -> Mask:
        return ~np.isnan(self.ill)


def visit_outcomes(cohort: Cohort, target: int, training: Mask) -> Outcomes:
    """For every visit of the cohort, with `target` an index into its stages.

    How often the study sees people and how it hears of deaths are judged from the `training`
    people, (people,), alone.
    """
    age, starts, person = cohort.numbers("age"), cohort.offsets[:-1], cohort.histories.person

    def first(ages: Floats) -> Floats:
        return np.asarray(np.fmin.reduceat(ages, starts))

    def last(ages: Floats) -> Floats:
        return np.asarray(np.fmax.reduceat(ages, starts))

    gaps = np.diff(age)[(np.diff(person) == 0) & training[person[1:]]]
    due = np.quantile(gaps, DUE_QUANTILE) if len(gaps) else np.inf
    onset, free_until = first(cohort.numbers("event_age")), last(cohort.numbers("followup_age"))
    death = first(cohort.numbers("death_age"))
    # A register's closing date is often written for everyone, the dead included.
    free_until = np.where(free_until > death, death, free_until)
    diagnosed = first(np.where(cohort.stage >= target, age, np.nan))
    last_visit = age[cohort.offsets[1:] - 1]

    is_well = cohort.stage < target
    ill, exact = diagnosed, np.zeros(len(starts), dtype=bool)
    if cohort.event_index == target and "event_age" in cohort.visits:
        ill = np.fmin(diagnosed, onset)
        exact = onset == ill
        _require_followup(ill - last_visit, free_until, np.diff(age)[np.diff(person) == 0])
        # Where onsets are on record, a visit before one needs no diagnosis to count as well.
        is_well |= np.isnan(cohort.stage) & (exact | np.isnan(ill))[person]
    elif cohort.event_index > target:
        # A later stage bounds the onset. Heard of long after the last visit, it would count only
        # those leavers who fell ill.
        ill = np.fmin(diagnosed, np.where(onset <= last_visit + due, onset, np.nan))
    is_well &= ~(age >= ill[person])
    well = last(np.where(is_well, age, np.nan))
    if cohort.event_index <= target:  # free of a later stage does not mean free of this one
        well = np.fmax(well, np.where(free_until >= ill, np.nan, free_until))
    well = np.where(exact, ill, well)

    seen = np.fmax.reduce([last_visit, well, ill])
    alive = last(cohort.numbers("alive_age"))
    end, died = _survival(seen, alive, death, due, training)
    # Rounding keeps 73.1 - 70.1 from falling short of three years.
    since = (np.round(ages[person] - age, 6) for ages in (well, ill, end))
    return Outcomes(age, is_well, *since, died[person])  # type: ignore[call-arg, arg-type]


def _require_followup(onset_after_visits: Floats, free_until: Floats, gaps: Floats) -> None:
    """Refuse a study that hears of its leavers' onsets, but not of who stayed free of one."""
    well = np.isnan(onset_after_visits)
    if 2 * (~np.isnan(free_until[well])).sum() >= well.sum():
        return
    late = (onset_after_visits > (np.quantile(gaps, DUE_QUANTILE) if len(gaps) else 0)).sum()
    if late > max(MAX_LATE_ONSETS, MAX_LATE_SHARE * (~well).sum()):
        raise UserError(
            f"{late:,} people have an event_age long after their last visit, but most people "
            "without an event have no followup_age. Only those who fell ill would be followed "
            "beyond their visits, and every risk would be too high. Give the time until which an "
            "event would have been heard of, such as the register's closing date, as "
            "`followup_age` or `followup_date` in a mapping file (docs/formats.md)."
        )


def _survival(
    seen: Floats, alive: Floats, death: Floats, due: float, training: Mask
) -> tuple[Floats, Mask]:
    """(people,) the age at which follow-up for death ends, and whether it ends with one."""
    died = ~np.isnan(death)
    living = training & ~died
    if 2 * (~np.isnan(alive[living])).sum() >= living.sum():
        end = np.fmax(seen, np.where(died, death, alive))
    else:
        # A register reports the deaths of those who left, while the living are last heard of at a
        # visit. So everyone is followed until their next visit was due, and no further.
        died &= death <= seen + due
        end = np.where(died, np.fmax(death, seen), seen + (due if np.isfinite(due) else 0))
    if (died & training).sum() < MIN_DEATHS:
        return seen, np.zeros_like(died)
    return end, died
