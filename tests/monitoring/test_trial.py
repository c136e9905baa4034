import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtri

from tests.monitoring.simulations import trial_powers
from tests.training.known_studies import LEAVING, known_study
from trajecta.features.encoder import from_npz
from trajecta.inference.risk import RiskModel
from trajecta.monitoring.trial import Trial, plan_trial
from trajecta.training.held_out import MIN_STEP_PEOPLE, RATES, EventRates


def test_trials_of_the_planned_size_reach_their_power(champion):
    powers = trial_powers([champion], LEAVING, 3, effect=0.5, power=0.8, pool=15_000, trials=2000)
    assert len(powers) == 3
    assert np.mean(list(powers.values())) == pytest.approx(0.8, abs=0.05)


def test_its_intervals_hold_the_true_rates(champion):
    cohort, onsets = known_study(replace(LEAVING, years=1), 10_000, seed=13)
    risk = RiskModel(champion).probabilities(cohort.histories, cohort.offsets[:-1])[:, 1]
    converts = onsets - cohort.histories.age[cohort.offsets[:-1]] <= 2
    rows = plan_trial(champion, Trial(years=2)).rows
    held = [
        row.event_rate[1] < converts[risk >= row.threshold].mean() < row.event_rate[2]
        for row in rows
    ]
    assert len(held) > 5
    assert np.mean(held) >= 0.8


def test_for_rare_onsets_it_agrees_with_schoenfelds_formula(champion):
    row = plan_trial(champion, Trial(years=0.5, effect=0.2, visit_years=0)).rows[0]
    events = 4 * (ndtri(0.975) + ndtri(0.8)) ** 2 / np.log(0.8) ** 2
    assert row.enrol[0] == pytest.approx(events / (row.event_rate[0] * 0.9), rel=0.04)


def test_a_bundle_keeps_rates_of_groups_only(champion):
    assert from_npz(EventRates, champion.files[RATES]).people.min() >= MIN_STEP_PEOPLE


def test_the_command_needs_only_a_bundle(champion, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    champion.write(tmp_path / "bundle")
    plan = "plan", "--model", "bundle"
    everyone, *_, highest = json.loads(cli(*plan, "--json").stdout)["thresholds"]
    assert everyone["enrol"] == everyone["screen"]
    assert highest["enrol"]["high"] < everyone["enrol"]["low"] < highest["screen"]["estimate"]
    assert "People to screen" in (tmp_path / "plan.svg").read_text()
    assert "followed for" in cli(*plan, "--years", 30, status=2).stderr
    for wrong in ("30", "nan"):
        assert "--effect: " in cli(*plan, "--effect", wrong, status=2).stderr
