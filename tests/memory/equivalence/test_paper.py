"""The published tables and figures (Mofrad and others, Neural Computation, 2021)."""

from functools import cache

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose

from trajecta.memory import simulate_equivalence
from trajecta.memory.equivalence.experiments import run_experiment
from trajecta.memory.equivalence.plots import plot_experiment

population = cache(simulate_equivalence)


@pytest.mark.parametrize(
    ("beta_h", "gamma", "published"),
    [
        (0.2, 0.001, [2.133, 2.885, 2.959, 2.791, 2.992, 3.008, 1.038]),
        (0.1, 0.001, [3.423, 4.757, 4.977, 4.661, 5.208, 5.339, 1.407]),
        (0.05, 0.001, [5.907, 8.751, 9.641, 9.469, 11.736, 12.978, 7.561]),
        (0.1, 0.0, [3.318, 4.391, 4.570, 4.200, 4.649, 4.637, 1.089]),
        (0.1, 0.001, [3.452, 4.703, 4.951, 4.654, 5.190, 5.324, 1.414]),
        (0.1, 0.002, [3.580, 5.088, 5.584, 5.514, 6.951, 7.884, 7.281]),
    ],
)
def test_tables_2_and_3(beta_h, gamma, published):
    blocks = population(beta_h=beta_h, gamma=gamma).blocks_to_mastery
    assert_allclose(blocks[:-1], published[:-1], rtol=0.05)
    assert_allclose(blocks[-1], published[-1], rtol=0.12)


@pytest.mark.parametrize(
    ("alpha", "weights", "choices"),
    [
        (0, {"B1": 0.49837}, {"B": 0.9619}),
        (0.05, {"B1": 0.49686, "G1": 4.1276e-08}, {"B": 0.96178, "G": 0.83865}),
        (0.9, {"B1": 0.39782, "G1": 0.003}, {"B": 0.91757, "G": 0.69558}),
        (0.95, {"B1": 0.34433, "G1": 0.00464}, {"B": 0.85289, "G": 0.61673}),
    ],
)
def test_table_4_lies_within_the_range_of_single_agents(alpha, weights, choices):
    agents = simulate_equivalence(alpha=alpha, solver="iterated")
    stimuli = agents.settings.protocol.stimuli
    ours = [agents.weights[:, 0, stimuli.index(name)] for name in weights]
    ours += [agents.probabilities("A1", [f"{c}1", f"{c}2", f"{c}3"])[:, 0] for c in choices]
    for values, published in zip(ours, [*weights.values(), *choices.values()], strict=True):
        low, high = np.quantile(values, [0.01, 0.99])
        assert low <= published <= high


@pytest.mark.parametrize(
    ("gamma", "relation", "published"),
    [
        (0.001, "AB", 0.96),
        (0.001, "AG", 0.85),
        (0.002, "AB", 0.89),
        (0.002, "FG", 0.95),
        (0.002, "AG", 0.48),
    ],
)
def test_figure_7(gamma, relation, published):
    accuracy = population(beta_h=0.1, gamma=gamma).accuracy(*relation, pooling="mean_network")
    assert accuracy == pytest.approx(published, abs=0.015)


def test_accuracy_is_the_mean_over_agents():
    agents = population(beta_h=0.1, gamma=0.001)
    shown = ["G1", "G2", "G3"]
    right = [agents.probabilities(f"A{n + 1}", shown)[:, n] for n in range(3)]
    assert agents.accuracy("A", "G") == pytest.approx(np.mean(right))
    assert agents.accuracy("A", "G") == pytest.approx(0.829, abs=0.005)


@pytest.mark.parametrize(("alpha", "published"), [(0.05, 4), (0.35, 9), (0.7, 23.96), (0.95, 102)])
def test_figure_9(alpha, published):
    iterations = simulate_equivalence(agents=200, alpha=alpha, solver="iterated").iterations
    assert iterations.mean() == pytest.approx(published, rel=0.01)


def pooled(run):
    return {row["relation"]: row["mean_network"] for row in run.summary["relations"]}


@pytest.fixture
def _one_process():
    with parallel_config(backend="sequential"):
        yield


@pytest.mark.usefixtures("_one_process")
class TestExperiments:
    def test_only_directed_enhancement_isolates_symmetry_and_transitivity(self):
        weak, weak_symmetric, flat, flat_symmetric = map(pooled, run_experiment(2, agents=50))
        assert weak["BA"] < 0.5 < 0.9 < weak["AB"]
        assert weak_symmetric["BA"] == pytest.approx(weak_symmetric["AB"], abs=0.01)
        assert flat["AC"] == flat_symmetric["AD"] == pytest.approx(1 / 3)
        assert flat_symmetric["AC"] > 0.9

    def test_figure_11(self):
        weakest = [min(pooled(run).values()) for run in run_experiment(7)]
        assert_allclose(weakest, [0.47, 0.71, 0.71], atol=0.015)

    def test_a_sharper_test_is_more_accurate(self):
        accuracy = [run.summary["derived"]["accuracy"] for run in run_experiment(6, agents=5)]
        assert (np.diff(np.reshape(accuracy, (4, 3))) > 0).all()

    @pytest.mark.parametrize(("number", "more"), [(3, {"networks"}), (4, set()), (5, {"weights"})])
    def test_figures_are_drawn(self, number, more):
        figures = plot_experiment(number, run_experiment(number, agents=3)[-2:])
        assert set(figures) == {"accuracy", *more}
        assert all(image.startswith(b"\x89PNG") for image in figures.values())
