"""Alarms on studies whose truth is known. benchmarks/monitoring.py has the rates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.monitoring.simulations import (
    all_new,
    later_visits,
    new_people_verdict,
    trained,
    until,
    with_years_and_sites,
)
from tests.training.known_studies import LEAVING, Design, known_study
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import STANDARD_TASKS, Task, visits_before_onset
from trajecta.inference.risk import RiskModel
from trajecta.metrics.follow_up import accuracy, follow
from trajecta.monitoring.results import Monitored, page
from trajecta.monitoring.slippage import SLIPPED, STEADY, TOO_FEW, Seen, check_slippage


@pytest.fixture(scope="module")
def unchanged():
    return with_years_and_sites(known_study(LEAVING, 4000, seed=12)[0])


def checked(bundle, cohort, **columns):
    cohort = replace(cohort, visits=cohort.visits.assign(**columns))
    return check_slippage(RiskModel(bundle), cohort, all_new(cohort))


def ratio(found):
    return found.onsets / found.expected


@pytest.mark.parametrize("exact", [False, True])
def test_a_constant_hazard_is_recovered_from_visits_or_from_exact_onsets(exact):
    rng, people, times = np.random.default_rng(0), 6000, np.arange(0, 7, 2.0)
    onset = 70 + rng.exponential(1 / 0.3, people).repeat(len(times))
    age = 70 + np.tile(times, people)
    visits = pd.DataFrame({"subject": np.arange(people).repeat(len(times)).astype(str), "age": age})
    visits["diagnosis"] = np.where(age >= onset, "Dementia", "CN")
    if exact:
        visits["event_age"] = np.where(onset < 76, onset, np.nan)
    points, _ = visits_before_onset(Cohort(visits, "constant"), Task())
    hazards = np.full((len(points), 2, 1), 0.1) * rng.uniform(0.99, 1.01, (len(points), 1, 1))
    for min_years in (0, 3):
        seen = follow(points, points, hazards, np.zeros(1), min_years)
        assert ratio(accuracy(seen)) == pytest.approx(3, rel=0.04)
    scores, cases = np.tile(seen.risk, 2), np.repeat([1, 0], len(seen.risk))
    expected = roc_auc_score(cases, scores, sample_weight=np.append(seen.onset, seen.years))
    assert accuracy(seen).auc == pytest.approx(expected)


def test_unchanged_cohorts_pass_and_a_higher_hazard_is_caught(champion):
    def alarms(hazard_ratio):
        design = replace(LEAVING, hazard_ratio=hazard_ratio)
        verdicts = [new_people_verdict(champion, design, 500, 100 + seed) for seed in range(10)]
        return verdicts.count(SLIPPED)

    assert alarms(1) <= 1
    assert alarms(1.5) >= 8


def test_follow_up_far_short_of_the_horizon_gives_the_same_ratio(champion, unchanged):
    whole, recent = (checked(champion, own) for own in (unchanged, until(unchanged, 1.3)))
    assert whole.verdict == recent.verdict == STEADY
    assert ratio(recent.overall.accuracy) == pytest.approx(ratio(whole.overall.accuracy), rel=0.15)


def test_only_the_training_peoples_later_visits_count():
    found = later_visits(Design(), 1500, seed=0)
    assert [own.verdict for own in found.values()] == [STEADY, SLIPPED]
    cohort = known_study(Design(), 1500, seed=0)[0]
    ever, by_then = (
        own.visits.loc[own.stage > 0, "subject"].nunique() for own in (cohort, until(cohort, 4.2))
    )
    assert found[1].overall.accuracy.onsets == ever - by_then


def test_with_nothing_new_or_little_it_cannot_tell(champion, unchanged):
    seen = Seen.of(unchanged, Task(), np.arange(4000) % 2 == 0)
    found = check_slippage(RiskModel(champion), unchanged, seen)
    assert (found.verdict, found.overall.accuracy.people) == (TOO_FEW, 0)
    assert found.earlier.onsets > 100
    few = known_study(LEAVING, 25, seed=1)[0]
    shown = Monitored("m/1", champion, checked(champion, few), {}, [], 10, True)
    assert shown.as_json()["verdict"] == TOO_FEW
    assert shown.as_json()["overall"]["onsets"] is None
    assert b"withheld" in page([shown], few, {})


def test_scrambled_tests_are_caught_as_worse_discrimination(champion, unchanged):
    rng = np.random.default_rng(0)
    columns = {name: rng.permutation(unchanged.visits[name]) for name in ("recall", "fluency")}
    assert "less well" in checked(champion, unchanged, **columns).overall.alarms[-1]


def test_a_site_that_stops_diagnosing_is_named_though_its_figures_are_pooled(champion, unchanged):
    site = np.where(unchanged.histories.person < 200, "<b>Ost", unchanged.labels("site"))
    diagnosis = unchanged.visits["diagnosis"].mask(site == "<b>Ost", "CN")
    found = checked(champion, unchanged, site=site, diagnosis=diagnosis)
    assert any("too high" in alarm and "Site <b>Ost" in alarm for alarm in found.alarms)
    assert min(group.accuracy.onsets for group in found.by_factor["site"]) >= 10
    html = page([Monitored("m/1", champion, found, {}, [], 10, True)], unchanged, {})
    assert b"&lt;b&gt;Ost" in html
    assert b"<b>Ost" not in html


def test_no_groups_onsets_are_withheld_for_the_total_to_give_away(champion, unchanged):
    ever_ill = np.logical_or.reduceat(unchanged.stage > 0, unchanged.offsets[:-1])
    nearly_all_convert = np.append(np.flatnonzero(ever_ill)[:30], np.flatnonzero(~ever_ill)[:3])
    is_there = np.isin(unchanged.histories.person, nearly_all_convert)
    found = checked(champion, unchanged, site=np.where(is_there, "x", unchanged.labels("site")))
    shown = Monitored("m/1", champion, found, {}, [], 10, True)
    onsets = [row.onsets for row in shown.groups["site"]]
    assert None not in onsets
    assert sum(onsets) == shown.overall.onsets


def test_a_task_that_skips_a_stage_follows_people_through_it():
    def simulated(seed):
        cohort = simulate_cohort(SimulatorSettings(people=2500, seed=seed, snps=0))
        return replace(cohort, visits=cohort.visits.drop(columns=list(cohort.measures[3:])))

    task = STANDARD_TASKS["normal_to_dementia"]
    found = checked(trained(simulated(0), "last_visit", task), simulated(1))
    assert found.baseline.min_years == task.horizon_years
    assert found.verdict == STEADY
