"""Simulated responses, their likelihood, and what a fit recovers from them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from tests.memory.equivalence import plain
from trajecta.bundle.store import read_bundle
from trajecta.errors import UserError
from trajecta.memory import fit_equivalence, simulate_equivalence
from trajecta.memory.equivalence import AgentSettings, fit_plot, load_protocol, simulate
from trajecta.memory.equivalence.bundle import bundled_settings
from trajecta.memory.equivalence.fitting import compare_methods
from trajecta.memory.equivalence.group_fit import fit_group
from trajecta.memory.equivalence.likelihood import Likelihood
from trajecta.memory.equivalence.messages import ServedAgents, Trials
from trajecta.memory.equivalence.parameters import agent_parameters
from trajecta.memory.equivalence.recording import simulate_responses
from trajecta.memory.equivalence.settings import METHODS
from trajecta.memory.equivalence.summary import summarise
from trajecta.memory.equivalence.trial_files import read_trials

DERIVED = {"BA": 4, "CA": 4, "AC": 4, "AA": 1}
EXPERIMENT = {
    "classes": 3,
    "categories": ["A", "B", "C"],
    "stages": [
        {"trials_per_pair": {"AB": 4}, "comparisons": 2},
        {"trials_per_pair": {"BA": 1}, "test": True},
        {"trials_per_pair": {"AB": 2, "BC": 4}},
        {"trials_per_pair": {"AB": 2, "BC": 2}, "feedback": 0.5, "delay": 20},
        {"trials_per_pair": {"AB": 2, "BC": 2}, "feedback": 0},
        {"name": "test", "trials_per_pair": DERIVED, "test": True},
        {"name": "retest", "trials_per_pair": DERIVED, "test": True, "delay": 1500},
    ],
}
RETEST = {
    "classes": 3,
    "categories": ["A", "B", "C"],
    "stages": [
        {"trials_per_pair": {"AB": 5}},
        {"trials_per_pair": {"AC": 5}},
        {"trials_per_pair": {"AB": 3, "AC": 3}, "feedback": 0.5},
        {"trials_per_pair": {"BA": 3, "CA": 3, "BC": 3, "CB": 3}, "test": True},
        {"trials_per_pair": {"AB": 3, "BC": 3, "CB": 3}, "test": True, "delay": 800},
    ],
}


@given(
    gamma=st.sampled_from([0, 0.002, 0.3]),
    k=st.sampled_from([0, 0.4, 1]),
    beta_h=st.sampled_from([0.05, 2]),
    alpha=st.sampled_from([0.05, 0.9]),
    method=st.sampled_from(["directed", "symmetric"]),
    seed=st.integers(0, 1000),
)
def test_the_likelihood_matches_plain_numpy(seed, **parameters):
    made = simulate_responses(AgentSettings(protocol=EXPERIMENT, agents=3, beta_h=1, seed=seed))
    unanswered = np.random.default_rng(seed).random(len(made.choices)) < 0.05
    responses = replace(made, choices=np.where(unanswered, -1, made.choices))
    settings = AgentSettings(protocol=EXPERIMENT, agents=3, **parameters)
    found = Likelihood(responses, settings)(agent_parameters(settings))
    assert_allclose(found, plain.log_likelihood(responses, settings), rtol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_replay_of_the_agents_trials_arrives_at_their_networks(method):
    spread = {"beta_h": 0.3, "gamma": 0.02, "beta_t": 0.3}
    population = simulate_equivalence("sidman_tailby", agents=4, method=method, spread=spread)
    responses = simulate_responses(population.settings)
    chances = Likelihood(responses, population.settings).probabilities(population.parameters)
    d2_to_b = responses.is_test & (responses.samples == 10) & (responses.comparisons[:, 0] == 3)
    assert_allclose(chances[d2_to_b], population.probabilities("D2", ["B1", "B2", "B3"]))
    blocks = population.trials().groupby(["participant", "stage"], sort=False)["block"].max()
    assert_array_equal(blocks.to_numpy().reshape(4, -1)[:, :-1], population.blocks)


def test_reduced_feedback_tests_and_a_delay():
    population = simulate_equivalence(EXPERIMENT, agents=400, beta_h=0.3)
    stages = population.trials().groupby("stage", sort=False)
    assert_allclose(stages["feedback"].mean(), [1, 0, 1, 0.5, 0, 0, 0], atol=0.02)
    expected = {row["stage"]: row["accuracy"] for row in summarise(population)["tests"]}
    assert [row["stage"] for row in summarise(population)["stages"]] == ["AB", *["AB BC"] * 3]
    assert expected["retest"] < expected["test"] - 0.1
    assert_allclose(stages["correct"].mean()[list(expected)], list(expected.values()), atol=0.02)


def test_a_delay_is_forgetting_alone_and_a_test_changes_nothing():
    trained = {**EXPERIMENT, "stages": EXPERIMENT["stages"][:1]}
    retested = {**trained, "stages": [*trained["stages"], EXPERIMENT["stages"][-1]]}
    before, after = (simulate_equivalence(each, agents=3).h_values for each in (trained, retested))
    assert_allclose(after, before * 0.999**1500)


def test_agents_that_fail_a_stage_keep_their_trials():
    population = simulate_equivalence(agents=30, max_blocks=5)
    last = population.trials().groupby("participant", sort=False).last()
    assert_array_equal(last["stage"] == "test", population.mastered)
    assert set(last["block"][~population.mastered]) == {5}


@pytest.mark.parametrize("method", METHODS)
def test_forty_participants_give_back_their_method_and_parameters(method):
    settings = AgentSettings(agents=40, method=method, seed=3)
    best, *_ = compare_methods(simulate_responses(settings), METHODS, {})
    assert best.likelihood.settings.method == method
    for name, each in best.parameters.items():
        if name != "alpha":
            assert each["estimate"] == pytest.approx(getattr(settings, name), rel=0.15)


def test_intervals_cover_when_participants_differ():
    truth = {"beta_h": 0.25, "gamma": 0.002, "beta_t": 2.5}
    group, own = [], []
    for seed in range(20):
        spread = {"beta_h": 0.3, "beta_t": 0.3}
        settings = AgentSettings(protocol=EXPERIMENT, agents=15, seed=seed, spread=spread, **truth)
        fit = fit_group(simulate_responses(settings), "directed", {"k": 1, "alpha": 0.05})
        found, each = fit.parameters, agent_parameters(settings)
        group += [found[name]["low"] <= truth[name] <= found[name]["high"] for name in truth]
        for at, person in enumerate(fit.participants() if seed < 8 else []):
            own += [person[n]["low"] <= getattr(each, n)[at] <= person[n]["high"] for n in truth]
    assert np.mean(group) >= 0.88
    assert 0.92 < np.mean(own) < 0.98


def test_forgetting_that_differs_is_not_underestimated_from_a_delayed_retest():
    truth = {"beta_h": 0.14, "gamma": 0.002, "spread": {"gamma": 0.1}}
    settings = AgentSettings(protocol=RETEST, agents=400, max_blocks=30, **truth)
    fixed = {"beta_h": 0.14, "k": 1}
    gamma = fit_group(simulate_responses(settings), "directed", fixed).parameters["gamma"]
    assert gamma["low"] < 0.002 < gamma["high"]
    assert gamma["spread"] == pytest.approx(0.1, rel=0.15)


def test_one_participants_interval_is_that_of_a_general_optimiser():
    settings = AgentSettings(protocol="sidman_tailby", agents=1, gamma=0.002)
    responses = simulate_responses(settings)
    likelihood, start = Likelihood(responses, settings), agent_parameters(settings)
    (person,) = fit_group(responses, "directed", {"k": 1, "alpha": 0.05}).participants()

    def best_with(beta_h):
        def loss(x):
            values = {"beta_h": beta_h, "gamma": x[0] / 1000, "beta_t": x[1]}
            return -likelihood(start._replace(**{n: np.array([v]) for n, v in values.items()}))[0]

        return -minimize(loss, [2, 4], bounds=[(1e-6, 50), (0.05, 100)]).fun

    peak, low, high = (best_with(person["beta_h"][key]) for key in ("estimate", "low", "high"))
    assert peak == pytest.approx(person["log_likelihood"], abs=0.01)
    assert_allclose([peak - low, peak - high], 1.92, atol=0.05)


@pytest.fixture(scope="module")
def study():
    controls = simulate_equivalence("sidman_tailby", agents=12, spread={"beta_h": 0.2})
    patients = simulate_equivalence("sidman_tailby", agents=12, beta_t=2, seed=1)
    trials = pd.concat([controls.trials("controls"), patients.trials("patients")])
    return trials.assign(participant=trials["participant"].str.replace("agent", "secret"))


def test_groups_differ_where_they_were_made_to(study):
    fit = fit_equivalence(study, "sidman_tailby", method="directed")
    assert [row["parameter"] for row in fit.differences if row["differs"]] == ["beta_t"]
    assert fit.groups["patients"]["beta_t"]["estimate"] == pytest.approx(2, rel=0.15)
    assert set(fit.undetermined) - {"k"} == {"alpha"}
    assert json.loads(json.dumps(fit.summary(), allow_nan=False))["group"] == fit.group
    assert fit.plot().startswith(b"\x89PNG")


def test_a_saved_group_behaves_like_its_participants_and_holds_nothing_of_them(study, tmp_path):
    fit_equivalence(study, "sidman_tailby", method="directed", only="patients").save(tmp_path)
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())
    bundle = read_bundle(tmp_path)
    assert (bundle.manifest.simulated, bundle.manifest.holds_rows) == (False, False)
    asked = Trials(trials=[{"sample": "B2", "comparisons": ["C1", "C2", "C3"]}])
    assert np.argmax(ServedAgents(bundle).trials(asked).trials[0].probabilities) == 1
    again = simulate(AgentSettings(**bundled_settings(bundle), agents=200)).trials()
    seen = study.query("group == 'patients' and stage == 'test'")["correct"].mean()
    assert again.query("stage == 'test'")["correct"].mean() == pytest.approx(seen, abs=0.03)


def test_the_plot_keeps_its_agents_when_a_participant_is_stuck_for_long():
    made = simulate_responses(AgentSettings(protocol="sidman_tailby", agents=3)).table()
    stuck = pd.concat([made[:1]] * 10_000 + [made]).drop(columns="trial")
    responses, _ = read_trials([stuck], load_protocol("sidman_tailby"))
    fit = fit_group(responses, "directed", {"beta_h": 0.1, "gamma": 0.001})
    assert len(fit_plot._new_agents(fit).ids) == fit_plot.AGENTS


def test_one_participant_is_fitted_but_not_saved(study, tmp_path):
    fit = fit_equivalence(study.query("participant == 'patients_secret_1'"), "sidman_tailby")
    assert fit.group["beta_h"]["low"] < 0.1 < fit.group["beta_h"]["high"]
    assert "With one participant" in fit.notes[0]
    with pytest.raises(UserError, match="at least 3 participants"):
        fit.save(tmp_path)


def test_without_a_test_its_parameters_are_not_determined(study):
    fit = fit_equivalence(study.query("stage != 'test'"), "sidman_tailby")
    assert fit.undetermined == ["k", "beta_t", "alpha"]
    assert "no test trials" in fit.notes[0]
    assert fit.plot().startswith(b"\x89PNG")


def test_people_whom_the_model_does_not_describe_get_a_result():
    trials = simulate_equivalence("devany", agents=6).trials().drop(columns="correct")
    shown, number = trials["comparisons"].str[0], trials["sample"].str[1]
    habits = {"agent_1": number, "agent_2": "1", "agent_3": number.map({"1": "2", "2": "1"})}
    for who, habit in habits.items():  # never wrong, always the same, never right
        trials["choice"] = trials["choice"].mask(trials["participant"] == who, shown + habit)
    fit = fit_equivalence(trials, "devany")
    json.dumps(fit.summary(), allow_nan=False)
    assert not fit.notes
    perfect = fit.participants[0]["beta_h"]
    assert (perfect["high"], perfect["determined"]) == (20, False)
    assert perfect["low"] > 0.2
