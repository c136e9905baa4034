"""How many people a prevention trial must enrol and screen, at each threshold of risk."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri

from trajecta.bundle.store import Bundle
from trajecta.errors import UserError
from trajecta.features.encoder import from_npz
from trajecta.metrics.follow_up import SIDES
from trajecta.metrics.resampling import Interval
from trajecta.options import Options
from trajecta.training.held_out import RATES, EventRates, require_curves

MIN_ONSETS = 10  # among the held-out people at a threshold, for their rate to be given
TIME_STEPS = 100
UNEXPLAINED_SD = 0.5  # of the log hazard, taken to remain among people who are given one risk


class Trial(Options):
    """Two arms of equal size, compared by a two-sided log-rank test of the time to onset."""

    years: float | None = Field(None, ge=0.5)  # None: the model's horizon
    effect: float = Field(0.3, ge=0.01, le=0.95)  # the share by which treatment lowers the hazard
    power: float = Field(0.8, ge=0.5, le=0.999)
    alpha: float = Field(0.05, ge=1e-9, le=0.5)
    dropout: float = Field(0, ge=0, le=0.9)  # the share who leave each year
    visit_years: float = Field(1, ge=0, le=50)  # between the visits at which onset is diagnosed

    def __str__(self) -> str:
        leaving = f", {self.dropout:.0%} leaving a year" if self.dropout else ""
        return (
            f"a {self.years:g}-year trial with {self.power:.0%} power for a hazard "
            f"{self.effect:.0%} lower, at level {self.alpha:g}{leaving}"
        )


@dataclass(frozen=True)
class Enrolment:
    """For a trial of the people whose `risk` is at least `threshold`."""

    threshold: float
    eligible: float  # their share of those screened
    event_rate: Interval  # by the trial's end, untreated
    enrol: Interval  # in both arms together
    screen: Interval


@dataclass(frozen=True)
class Plan:
    trial: Trial
    people: int  # held out, on whom it rests
    rows: list[Enrolment]


def plan_trial(bundle: Bundle, trial: Trial) -> Plan:
    """From the event rates that the bundle recorded in cross-validation."""
    task = require_curves(bundle, "plan")
    held_out = from_npz(EventRates, bundle.files[RATES])
    years, name = trial.years or task.horizon_years, bundle.manifest.name
    if years > held_out.times[-1]:
        raise UserError(
            f"--years: the people of {name} were followed for {held_out.times[-1]:g} years, and "
            f"say nothing of a trial of {years:g}."
        )
    trial, screened, rows = trial.model_copy(update={"years": years}), held_out.people.sum(), []
    for step, threshold in enumerate(held_out.thresholds.tolist()):
        people = held_out.people[step:]
        rate, error = (
            np.interp(years, held_out.times, own[step]) for own in (held_out.rates, held_out.errors)
        )
        if min(rate, 1 - rate) * people.sum() < MIN_ONSETS:
            continue
        rates = expit(logit(rate) + SIDES * error / (rate * (1 - rate))).clip(1e-6, 1 - 1e-6)
        enrol = np.array([_trial_size(trial, own, held_out, step) for own in rates[[0, 2, 1]]])
        # The share who are eligible is uncertain too, independently of their rate.
        eligible = people.sum() / screened
        spread = np.hypot(np.log(enrol / enrol[0]), SIDES * np.sqrt((1 - eligible) / people.sum()))
        screen = np.ceil(enrol[0] / eligible * np.exp(np.sign(SIDES) * spread) - 1e-6)
        rows.append(Enrolment(threshold, float(eligible), rates, enrol, screen))
    if not rows:
        raise UserError(
            f"Under {MIN_ONSETS} of the people of {name} converted within {years:g} years of their "
            "first visit, which is too few to plan on. Give more --years."
        )
    return Plan(trial, int(screened), rows)


def _trial_size(trial: Trial, rate: float, held_out: EventRates, step: int) -> int:
    """By Lakatos's method, for the groups from `step` up, with their hazards scaled to give `rate`.

    Treatment multiplies each person's own hazard. Those at highest risk convert first, sooner in
    the untreated arm, so the arms' ratio fades: Schoenfeld's formula would give too few people.
    """
    assert trial.years
    people, risks = held_out.people[step:], held_out.mean_risk[step:].clip(1e-9, 1 - 1e-9)
    spread, weights = np.polynomial.hermite_e.hermegauss(5)
    hazards = np.outer(-np.log1p(-risks), np.exp(UNEXPLAINED_SD * spread)).ravel()
    shares = np.outer(people / people.sum(), weights / weights.sum()).ravel()
    scale = brentq(lambda log: shares @ -np.expm1(-hazards * np.exp(log)) - rate, -40, 40)
    time = np.linspace(0, 1, TIME_STEPS + 1)
    untreated = np.exp(scale) * np.outer(time, hazards)
    well = np.array([np.exp(-untreated * ratio) @ shares for ratio in (1, 1 - trial.effect)])
    # An onset counts only if the person stays, and lives, until their next visit.
    wait = min(trial.visit_years, trial.years) / 2
    dying = np.average(held_out.death_ill[step:], weights=people * risks)
    staying = (1 - trial.dropout) ** (trial.years * (time[1:] + time[:-1]) / 2 + wait)
    events = -np.diff(well) * staying * np.exp(-dying * wait) / 2
    at_risk = well[:, 1:] + well[:, :-1]
    treated = at_risk[1] / at_risk.sum(axis=0)
    shortfall = events.sum(axis=0) @ treated - events[1].sum()
    variance = events.sum(axis=0) @ (treated * (1 - treated))
    needed = (ndtri(1 - trial.alpha / 2) + ndtri(trial.power)) ** 2 * variance / shortfall**2
    return 2 * int(np.ceil(needed / 2))
