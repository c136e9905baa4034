"""Monitoring, recalibrating and planning on known studies, for the tests and the benchmark."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from tests.training.fitting import train
from tests.training.known_studies import converted, known_study
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, prediction_points
from trajecta.inference.risk import RiskModel
from trajecta.monitoring.slippage import Seen, check_slippage
from trajecta.monitoring.trial import Trial, plan_trial
from trajecta.training.recalibration import recalibrate
from trajecta.training.study import SplitSettings, Study

DROPOUT = 0.04  # a year, in every known study
THRESHOLDS = (0, 0.15, 0.3)
SCORED_VISITS = 15_000


def trained(cohort, family="ensemble", task=None):
    study = Study("known", task or Task(), cohort, SplitSettings(test_fraction=0, folds=3))
    return train(study, family, **({"trees": 30} if family == "ensemble" else {})).bundle


def years_in_study(cohort):
    return cohort.numbers("age") - cohort.earliest("age")


def until(cohort, years):
    """The study as it stood that long after each person's entry."""
    visits = cohort.visits.copy()
    if "death_age" in visits:
        visits.loc[visits["death_age"] > cohort.earliest("age") + years, "death_age"] = np.nan
    return replace(cohort, visits=visits[years_in_study(cohort) <= years].reset_index(drop=True))


def with_years_and_sites(cohort, sites=4):
    person = cohort.histories.person
    year = 2010 + person % 3 + np.floor(years_in_study(cohort))
    return replace(
        cohort, visits=cohort.visits.assign(year=year, site=(person % sites).astype(str))
    )


def all_new(cohort):
    people = len(cohort.offsets) - 1
    return Seen(np.full(people, -np.inf), np.zeros(people, dtype=bool))


def new_people_verdict(bundle, design, people, seed):
    cohort = with_years_and_sites(known_study(design, people, seed)[0])
    return check_slippage(RiskModel(bundle), cohort, all_new(cohort)).verdict


def later_visits(design, people, seed, ratios=(1, 1.5), years=4.5):
    """Train on the first years, and monitor the same people's later ones, by hazard ratio."""
    found, model = {}, None
    for ratio in ratios:
        # The hazard changes after the last visit that is trained on, so those visits are the same.
        later = replace(design, hazard_ratio=ratio, changes_at=years - 0.3)
        cohort = with_years_and_sites(known_study(later, people, seed)[0])
        then = until(cohort, years - 0.3)
        model = model or RiskModel(trained(then))
        found[ratio] = check_slippage(model, cohort, Seen.of(then, Task(), np.ones(people, bool)))
    return found


@dataclass(frozen=True)
class Strangers:
    """Other people of a site, at a sample of their visits, with their true outcomes."""

    cohort: Cohort
    rows: np.ndarray
    converted: np.ndarray
    true_risk: float  # over all their visits, so that the sample adds little error

    @classmethod
    def of(cls, design, people, seed):
        cohort, onsets = known_study(design, people, seed)
        points = prediction_points(cohort, Task())
        (truth,) = converted(cohort, points, onsets, [3]).T
        every = len(truth) // SCORED_VISITS + 1
        return cls(cohort, points.rows[::every], truth[::every], truth.mean())

    def errors(self, bundle, site):
        """Before and after recalibrating: the mean risk's relative error, and the Brier score."""
        risks = np.array(
            [
                RiskModel(own).probabilities(self.cohort.histories, self.rows)[:, 1]
                for own in (bundle, recalibrate(bundle, site).bundle)
            ]
        )
        return risks.mean(axis=1) / self.true_risk - 1, ((risks - self.converted) ** 2).mean(axis=1)


def trial_powers(bundles, design, years, effect, power, pool, trials):
    """By threshold: for each bundle, the share of trials of its planned size that find the effect.

    People are screened at one visit, and then diagnosed at yearly ones, until they leave or die.
    """
    design = replace(design, years=years, low_scorers_leave=False)
    arms = [
        known_study(replace(design, hazard_ratio=own), pool, 5000)[0] for own in (1, 1 - effect)
    ]
    trial = Trial(years=years, effect=effect, power=power, dropout=DROPOUT)
    rng, powers = np.random.default_rng(0), defaultdict(list)
    for bundle in bundles:
        risk = RiskModel(bundle).probabilities(arms[0].histories, arms[0].offsets[:-1])[:, 1]
        for row in plan_trial(bundle, trial).rows:
            if row.threshold in THRESHOLDS:
                counts = [
                    rng.multinomial(row.enrol[0] // 2, own.ravel(), trials).reshape(-1, *own.shape)
                    for own in (_fates(arm, risk >= row.threshold, years) for arm in arms)
                ]
                powers[row.threshold].append(np.mean(np.abs(_log_rank(*counts)) > ndtri(0.975)))
    return powers


def _fates(cohort, chosen, years):
    """(visits, 2) the shares whose follow-up ends at each visit, without and with a diagnosis."""
    starts = cohort.offsets[:-1]
    well = np.add.reduceat(cohort.stage == 0, starts, dtype=int)[chosen]
    ill = np.logical_or.reduceat(cohort.stage > 0, starts)[chosen]
    shares = np.zeros((years + 1, 2))
    np.add.at(shares, (well - 1 + ill, ill.astype(int)), 1 / len(well))
    return shares / shares.sum()


def _log_rank(untreated, treated):
    """(trials,) the statistic, from (trials, visits, 2) counts in each arm."""
    arms = np.array([untreated, treated])
    at_risk, events = np.flip(np.flip(arms.sum(axis=3), 2).cumsum(axis=2), 2), arms[..., 1]
    everyone, total = at_risk.sum(axis=0), events.sum(axis=0)
    share = at_risk[1] / everyone
    variance = total * share * (1 - share) * (everyone - total) / (everyone - 1)
    return (events[1] - total * share).sum(axis=1) / np.sqrt(variance.sum(axis=1))
