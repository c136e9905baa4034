from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.memory.tournament.plain import PlainNetwork
from trajecta.errors import UserError
from trajecta.memory import TournamentMemory


def random_sequences(count, seed=0, alphabet=256, length=100):
    return np.random.default_rng(seed).integers(alphabet, size=(count, length))


def holding(sequences, *dimensions, **options):
    memory = TournamentMemory(*dimensions, **options)
    memory.store(sequences)
    return memory


@pytest.fixture(scope="module")
def full():
    sequences = random_sequences(12_000)
    return holding(sequences), sequences


def test_twelve_thousand_sequences_come_back_from_two_megabytes(full):
    memory, sequences = full
    recalled = memory.recall(sequences[:2000, :12], length=100)
    assert (recalled.sequences != sequences[:2000]).any(axis=1).mean() <= 0.01
    assert (recalled.status == "verified").mean() >= 0.99
    assert memory.links.nbytes == 20 * 12 * 256 * 256 // 8


@pytest.mark.parametrize("anywhere", [False, True])
def test_a_cue_that_was_never_stored_is_not_answered(full, anywhere):
    memory, sequences = full
    near_misses = sequences[:1000, :12].copy()
    near_misses[np.arange(1000), np.arange(1000) % 12] ^= 1
    cues = np.vstack([near_misses, random_sequences(1000, seed=1, length=12)])
    recalled = memory.recall(cues, anywhere=anywhere)
    assert "verified" not in recalled.status
    assert (recalled.status == "not_found").mean() > 0.99
    assert (recalled.sequences == -1).all()


def test_a_segment_of_unknown_position_gives_the_whole_sequence():
    sequences = random_sequences(10_000)
    cues = [sequences[start, start : start + 12] for start in range(89)]
    recalled = holding(sequences).recall(cues, length=100, anywhere=True)
    np.testing.assert_array_equal(recalled.sequences, sequences[:89])
    assert set(recalled.status) == {"verified"}


@given(st.integers(0, 1000))
def test_search_without_checks_lists_the_paths_that_plain_numpy_does(seed):
    sequences = random_sequences(600, seed, alphabet=70, length=14)
    plain = PlainNetwork(sequences, 7, 70, 3)
    memory = holding(sequences, 7, 70, 3, checks=0)
    recalled = memory.recall(sequences[:5, :3], 14, most_matches=100)
    for row, cue in enumerate(sequences[:5, :3]):
        paths = plain.full_score_paths(cue, 14)
        np.testing.assert_array_equal(recalled.matches_of(row), paths[:100])
        assert recalled.status[row] == ("unchecked" if len(paths) == 1 else "ambiguous")


@given(
    stored=st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=25), min_size=1, max_size=8),
    cue=st.lists(st.integers(0, 3), min_size=4, max_size=5),
    precoding=st.booleans(),
    anywhere=st.booleans(),
)
def test_search_agrees_with_looking_through_the_stored_list(stored, cue, precoding, anywhere):
    memory = holding(stored, 9, 70, 4, precoding=precoding, checks=8)
    cues = [cue, stored[0][:4], stored[-1][-4:]]
    recalled = memory.recall(cues, anywhere=anywhere, most_matches=20, budget=10**7)
    for row, cue in enumerate(map(bytes, cues)):
        contains = bytes.__contains__ if anywhere else bytes.startswith
        expected = sorted({text for text in map(bytes, stored) if contains(text, cue)})
        assert sorted(bytes(match.tolist()) for match in recalled.matches_of(row)) == expected
        assert recalled.status[row] == ["not_found", "verified", "ambiguous"][min(len(expected), 2)]


def test_precoding_saves_skewed_sequences_with_a_shared_opening():
    lines = [f"2024-01-01 INFO visit recorded id={n:05} score={n * 7 % 30}" for n in range(15_000)]
    sequences = [list(line.encode()) for line in lines]
    cues = [sequence[:39] for sequence in sequences[::500]]
    assert "verified" not in holding(sequences).recall(cues, budget=2000).status

    recalled = holding(sequences, precoding=True).recall(cues)
    assert set(recalled.status) == {"verified"}
    assert [recalled.matches_of(row)[0].tolist() for row in range(30)] == sequences[::500]


def test_a_long_repetitive_sequence_comes_back_from_its_middle():
    sequence = np.concatenate([np.zeros(9000, int), np.arange(20), np.tile([1, 2], 4000)])
    recalled = holding([sequence], precoding=True).recall([np.arange(20)], anywhere=True)
    np.testing.assert_array_equal(recalled.sequences[0], sequence)
    assert recalled.status[0] == "verified"


def test_storing_in_parts_is_storing_at_once():
    sequences = random_sequences(50)
    memory = holding(sequences[:20])
    assert memory.recall(sequences[-1:, 40:52], anywhere=True).status[0] == "not_found"
    memory.store(sequences[20:])
    assert memory.recall(sequences[-1:, 40:52], anywhere=True).status[0] == "verified"
    np.testing.assert_array_equal(memory.links, holding(sequences).links)


def test_the_stored_coding_does_not_drift():
    """Memories on disk depend on it. A change needs a new CODING_VERSION."""
    memory = holding([np.arange(100), np.arange(5000) % 251], precoding=True, checks=3)
    assert sha256(memory.links.tobytes()).hexdigest()[:16] == "54ba3519428a3477"


@pytest.mark.parametrize("stored", [14_000, 60_000])
@pytest.mark.parametrize("anywhere", [False, True])
def test_an_overfull_network_says_that_it_cannot_tell(stored, anywhere):
    sequences = random_sequences(stored)
    memory = holding(sequences)
    assert set(memory.recall(sequences[:5, :12], 100, anywhere=anywhere).status) == {"ambiguous"}
    assert memory.load > 1


def test_a_check_that_chance_could_pass_verifies_nothing():
    sequences = random_sequences(3, alphabet=8, length=10)
    recalled = holding(sequences, 12, 8, 4, checks=1).recall(sequences[:, :4], 10)
    np.testing.assert_array_equal(recalled.sequences, sequences)
    assert set(recalled.status) == {"ambiguous"}


def test_results_do_not_depend_on_threads(full, monkeypatch):
    memory, sequences = full

    def recall(_=None):
        return [memory.recall(sequences[:200, :12], 100, m).sequences for m in ("search", "cache")]

    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    alone = recall()
    links = holding(sequences).links
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    np.testing.assert_array_equal(holding(sequences).links, links)
    with ThreadPoolExecutor(3) as callers:
        for together in callers.map(recall, range(3)):
            np.testing.assert_array_equal(together, alone)


def test_nothing_stored_and_nothing_asked():
    memory = holding([])
    assert memory.recall([range(12)]).status.tolist() == ["not_found"]
    assert memory.recall([], 100).sequences.shape == (0, 100)
    assert (memory.density, memory.load) == (0, 0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0] * 12, [0] * 5 + [256] * 7], "index 1 has 256 at position 5, outside the alphabet"),
        ([[-2] * 12], "has -2 at position 0"),
        ([[-1] * 12], "has -1 at position 0|0 symbols apart from its gaps"),
        ([[65536] * 12], "has 65536 at position 0"),
        ([[]], "has 0 symbols. Give at least 1"),
        (np.zeros((2, 12)), "not of type float64"),
        (np.arange(12), "Put one in a list"),
        (["some text, not numbers"], "rows of whole numbers"),
    ],
)
def test_bad_symbols_are_refused_and_change_nothing(rows, message):
    memory = TournamentMemory()
    for call in (memory.store, memory.recall):
        with pytest.raises(UserError, match=message):
            call(rows)
    assert memory.density == memory.stored == 0


@pytest.mark.parametrize(
    ("layout", "options", "message"),
    [
        ({"degree": 20}, {}, "degree must be less than"),
        ({"feedback": 7}, {}, "0 to 6"),
        ({"alphabet": 4096, "clusters": 100}, {}, "the limit is 512"),
        ({"check": 0}, {}, "Did you mean 'checks'"),
        ({}, {"method": "best"}, "'search', 'winner'"),
        ({}, {"length": 5}, "more than the length"),
        ({"checks": 0}, {"length": None}, "Give its length"),
        ({}, {"method": "explore", "lookahead": 8}, "7 at most"),
        ({}, {"method": "cache", "errors": 1}, "takes no gaps or errors"),
        ({}, {"method": "cache", "anywhere": True}, "Use search"),
        ({"precoding": True}, {"method": "backward"}, "cannot undo precoding"),
        ({}, {"length": 2**22, "most_matches": 100}, "at most 1 such cues"),
    ],
)
def test_bad_options_are_refused(layout, options, message):
    with pytest.raises(UserError, match=message):
        TournamentMemory(**layout).recall([range(12)] * 2, **{"length": 100} | options)
