"""The kernels against plain NumPy, and against other ways to the same answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import shortest_path

from tests.memory.equivalence import plain
from trajecta.errors import UserError
from trajecta.memory import simulate_equivalence
from trajecta.memory.equivalence import BUILT_IN, AgentSettings, simulate
from trajecta.memory.equivalence.summary import mean_interval, summarise


def protocol(*stages, categories="ABC", classes=3, **more):
    stages = [{"trials_per_pair": stage} for stage in stages]
    return {"classes": classes, "categories": list(categories), "stages": stages, **more}


def assert_matches_plain(population):
    settings = population.settings
    h, blocks = plain.train(settings)
    weights = plain.enhance(plain.transitions(h, settings.beta_h), settings)
    assert_array_equal(population.blocks, blocks)
    assert_allclose(population.h_values, h, atol=1e-9)
    assert_allclose(population.weights, weights, atol=1e-10)
    assert_allclose(population.agent_accuracy, plain.accuracy(weights, settings), atol=1e-8)


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_protocols_match_plain_numpy(name):
    population = simulate_equivalence(name, agents=5, beta_h=0.2)
    assert population.mastered.all()
    assert_matches_plain(population)


@given(
    classes=st.integers(2, 4),
    comparisons=st.integers(2, 4),
    second=st.sampled_from(["BC", "CB", "BA", "CD", "A1C1"]),
    gamma=st.sampled_from([0, 0.001, 0.03]),
    k=st.sampled_from([0, 0.3, 1]),
    alpha=st.sampled_from([0, 0.05, 0.9]),
    method=st.sampled_from(["directed", "symmetric"]),
    seed=st.integers(0, 2**70),
)
def test_any_protocol_matches_plain_numpy(classes, comparisons, second, **parameters):
    made = protocol(
        {"AB": 4}, {"AB": 1, second: 3}, categories="ABCD", classes=classes, comparisons=comparisons
    )
    assert_matches_plain(
        simulate_equivalence(made, agents=4, beta_h=0.5, max_blocks=6, **parameters)
    )


def test_decay_past_the_range_of_a_float_matches_plain_numpy():
    made = protocol({"AB": 700}, categories="AB", classes=2, mastery=0.3)
    assert_matches_plain(simulate_equivalence(made, agents=2, gamma=0.6))


@pytest.mark.parametrize("method", ["directed", "symmetric"])
def test_iteration_reaches_the_closed_form(method):
    closed, iterated = (
        simulate_equivalence(agents=20, alpha=0.7, method=method, solver=solver)
        for solver in ("closed_form", "iterated")
    )
    assert np.abs(closed.weights - iterated.weights).sum(axis=(1, 2)).max() < 1e-4 * 0.7 / 0.3
    assert_allclose(closed.weights.sum(axis=2), 1)


def test_minute_weights_keep_their_relative_accuracy():
    population = simulate_equivalence(agents=2, alpha=1e-20)
    p = plain.transitions(population.h_values, 0.1)
    first_term = 1e-60 * np.linalg.matrix_power(p, 7)
    assert_allclose(population.weights[:, :3, -3:], first_term[:, :3, -3:], rtol=1e-9)


def walk_of(population):
    walk = plain.transitions(population.h_values, 0.1)[0] * (1 - np.eye(21))
    return walk / walk.sum(axis=1, keepdims=True)


def test_max_product_is_the_shortest_path_on_minus_log_p():
    population = simulate_equivalence(agents=1, method="max_product")
    walk = walk_of(population)
    best = np.exp(-shortest_path(-np.log(np.where(walk > 0, walk, 1))))[1, -3:]
    assert_allclose(population.probabilities("A2", ["G1", "G2", "G3"])[0], best / best.sum())


def test_absorbing_follows_the_fundamental_matrix():
    population = simulate_equivalence(agents=1, method="absorbing")
    walk = walk_of(population)
    absorbed = np.linalg.solve(np.eye(18) - walk[:18, :18], walk[:18, 18:])
    assert_allclose(population.probabilities("C2", ["G1", "G2", "G3"])[0], absorbed[7])


@pytest.mark.parametrize("method", ["max_product", "absorbing"])
def test_memory_sharpness_blurs_only_relations_without_links(method):
    sharp, blurred = (simulate_equivalence(agents=5, method=method, theta=t) for t in (1, 0.25))
    assert blurred.accuracy("A", "D") == pytest.approx(0.25 * sharp.accuracy("A", "D") + 0.25)
    assert blurred.accuracy("B", "A") == sharp.accuracy("B", "A") > 0.9


@pytest.mark.parametrize("method", ["directed", "symmetric", "max_product", "absorbing"])
def test_unconnected_categories_are_at_chance(method):
    made = protocol({"AB": 8, "CD": 8}, categories="ABCDE")
    population = simulate_equivalence(made, agents=5, method=method)
    assert_allclose([population.accuracy(*pair) for pair in ("AC", "AE", "EA")], 1 / 3)


def test_results_depend_on_the_seed_alone():
    settings = AgentSettings(protocol="devany", agents=700)
    with ThreadPoolExecutor(3) as callers:
        first, *others = callers.map(lambda threads: simulate(settings, threads=threads), [1, 2, 5])
    for other in others:
        assert_array_equal(other.weights, first.weights)
    assert_array_equal(simulate_equivalence("devany", agents=9).weights, first.weights[:9])
    assert (simulate_equivalence("devany", agents=9, seed=1).weights != first.weights[:9]).any()


def test_agents_that_fail_are_counted_and_not_tested():
    population = simulate_equivalence(agents=100, max_blocks=5)
    summary = summarise(population)
    assert 0 < summary["mastered"] == len(population.weights) < summary["stages"][0]["mastered"]
    assert f"{100 - summary['mastered']} of 100 agents did not reach" in summary["outcome"]


def test_a_population_that_never_reaches_mastery_says_so():
    population = simulate_equivalence(agents=20, gamma=0.005)
    assert np.isnan(population.blocks_to_mastery[-1])
    assert summarise(population)["relations"] == []
    with pytest.raises(UserError, match="20 of 20 agents did not reach mastery within 500 blocks"):
        population.accuracy("A", "G")


def test_intervals_cover_the_mean():
    groups = simulate_equivalence("devany", agents=12_000).agent_accuracy[:, 1, 2].reshape(-1, 40)
    low, high = np.transpose([mean_interval(group) for group in groups])
    assert 0.9 < np.mean((low < groups.mean()) & (groups.mean() < high)) < 0.98
    assert mean_interval(groups[0, :10]) is None


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"gama": 0}, "Did you mean 'gamma'"),
        ({"alpha": 1}, "equivalence.alpha"),
        ({"gamma": float("nan")}, "equivalence.gamma"),
        ({"theta": 0.5}, "max_product and absorbing only"),
        ({"protocol": protocol({"AB": 1}, classes=50), "agents": 9999}, "limit is 2,222 agents"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(UserError, match=message):
        simulate_equivalence(**parameters)
