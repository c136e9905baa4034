from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.memory.tournament.plain import PlainNetwork
from trajecta.memory import TournamentMemory
from trajecta.memory.tournament.simulation import Simulation, simulate


@st.composite
def crowded_networks(draw):
    """Sequences and dimensions at which ties and wrong turns are common."""
    degree, alphabet = draw(st.integers(2, 5)), draw(st.sampled_from([7, 20, 64, 70, 130]))
    clusters, length = 2 * degree + draw(st.integers(0, 3)), draw(st.integers(12, 30))
    density = (draw(st.floats(0.05, 1.0)) / alphabet) ** (1 / degree)
    stored = 1 + int(-np.log1p(-density) * alphabet**2 * clusters / length)
    generator = np.random.default_rng(draw(st.integers(0, 1000)))
    return generator.integers(alphabet, size=(stored, length)), (clusters, alphabet, degree)


@pytest.mark.parametrize("method", ["winner", "cache", "explore", "forward", "backward"])
@given(network=crowded_networks(), data=st.data())
def test_kernel_agrees_with_plain_numpy(method, network, data):
    sequences, dimensions = network
    degree, length = dimensions[2], sequences.shape[1]
    feedback = data.draw(st.integers(0, degree // 2)) if "ward" in method else 0
    memory = TournamentMemory(*dimensions, checks=0, feedback=feedback)
    memory.store(sequences)
    plain = getattr(PlainNetwork(sequences, *dimensions, feedback), method)
    if method == "explore":
        plain = partial(plain, lookahead=degree - 1)
    cues = sequences[:8, -degree:] if method == "backward" else sequences[:8, :degree]
    draws = np.random.default_rng(3).random((len(cues), length))

    recalled = memory.recall(cues, length, method, seed=3, budget=10**7)

    np.testing.assert_array_equal(recalled.sequences, list(map(plain, cues, draws)))
    assert set(recalled.status) == {"unchecked"}


def test_scores_count_up_to_the_largest_degree():
    sequences = np.random.default_rng(0).integers(9, size=(90, 64))
    memory = TournamentMemory(32, 9, 31, checks=0)
    memory.store(sequences)
    cue = np.random.default_rng(1).integers(9, size=31)
    expected = PlainNetwork(sequences, 32, 9, 31).winner(cue, np.zeros(64))
    np.testing.assert_array_equal(
        memory.recall([cue], 64, "winner", seed=None).sequences[0], expected
    )


def scores(**options):
    return {score.label: score for score in simulate(Simulation(trials=1000, **options))}


@pytest.mark.parametrize(
    ("stored", "reference"),
    [
        (8_000, [(0.54, 0.12), (0.07, 0.016), (0.03, 0.0), (0.09, 0.003)]),
        (10_000, [(0.99, 0.74), (0.82, 0.47), (0.23, 0.026), (0.69, 0.23)]),
    ],
)
def test_errors_match_those_of_the_authors_code(stored, reference):
    measured = scores(stored=stored, methods=["winner", "cache", "explore"])
    measured |= scores(stored=stored, methods=["explore"], lookahead=3)
    assert list(measured) == ["Winner", "Cache", "Explore-7", "Explore-3"]
    for score, (ser, cer) in zip(measured.values(), reference, strict=True):
        assert score.ser == pytest.approx(ser, abs=0.10)
        assert score.cer == pytest.approx(cer, abs=0.08)


@pytest.mark.parametrize("feedback", [0, 6])
@pytest.mark.parametrize(("stored", "ser"), [(7_900, 0.52), (9_500, 0.98)])
def test_backward_errors_match_those_of_the_authors_code(stored, ser, feedback):
    (score,) = scores(stored=stored, methods=["backward"], feedback=feedback).values()
    assert score.ser == pytest.approx(ser, abs=0.10)


def test_the_clique_technique_does_all_that_the_forward_one_does():
    both, forward, clique = (
        next(iter(scores(stored=11_000, methods=["explore"], technique=technique).values()))
        for technique in ("both", "forward", "clique")
    )
    assert clique.cer == pytest.approx(both.cer, abs=0.02)
    assert forward.cer > 2 * both.cer
    assert both.resolved[1][0] == 0  # at distance 1 the two techniques are the same
    assert both.resolved[0][0] == max(both.resolved[0])


def test_random_choices_are_counted():
    memory = TournamentMemory(6, 10, 2, checks=0)
    memory.store([[0, 1, 2, 3], [0, 1, 4, 5], [6, 7, 8, 9]])
    assert memory.recall([[0, 1], [6, 7]], 4, "winner").random_choices.tolist() == [1, 0]


def test_formulas():
    simulation = Simulation()
    density = 1 - (1 - 1 / 256**2) ** (10_000 * 100 / 20)
    assert simulation.expected_density(10_000, 100) == pytest.approx(density)
    assert simulation.structural_cer(0.5) == pytest.approx(1 - (1 - 0.5**12) ** 255)
    assert simulation.structural_ser(0.4, 100) == pytest.approx(1 - (1 - 0.4**12) ** (255 * 88))

    # The formula leaves out the links that a sequence's ends lack, which long ones hardly do.
    (score,) = simulate(Simulation(stored=500, length=2000, trials=1, methods=["winner"]))
    assert score.density == pytest.approx(density, abs=0.003)


@pytest.mark.parametrize("method", ["cache", "explore"])
def test_a_budget_cuts_cache_and_explore_short(method):
    simulation = Simulation(stored=13_000, trials=10, methods=[method], budget=100)
    (score,) = simulate(simulation)
    assert score.out_of_steps > 0.5
