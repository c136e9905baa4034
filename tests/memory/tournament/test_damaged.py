"""Cues with gaps and errors, sequences shorter than the degree, and removal."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.memory.tournament.plain import damaged_cues, edit_distance
from tests.memory.tournament.test_search import holding, random_sequences
from trajecta.errors import UserError


@pytest.fixture(scope="module")
def eight_thousand():
    sequences = random_sequences(8000)
    return holding(sequences), sequences


@pytest.mark.parametrize("anywhere", [False, True])
@pytest.mark.parametrize(
    "kinds", ["wrong wrong", "gap gap", "missing missing", "wrong gap", "extra missing"]
)
def test_two_faults_in_24_symbols_are_repaired(eight_thousand, kinds, anywhere):
    memory, sequences = eight_thousand
    cues = damaged_cues(sequences[:300], kinds.split(), np.random.default_rng(1), anywhere)
    recalled = memory.recall(cues, errors=2, anywhere=anywhere)
    verified = recalled.status == "verified"
    assert verified.mean() >= 0.99
    np.testing.assert_array_equal(recalled.sequences[verified], sequences[:300][verified])


def test_cues_that_were_never_stored_are_not_answered(eight_thousand):
    memory, sequences = eight_thousand
    near = damaged_cues(sequences[:1500], ["wrong"] * 4, np.random.default_rng(2), True)
    cues = [*near, *random_sequences(1500, seed=3, length=24)]
    assert set(memory.recall(cues, errors=2, anywhere=True).status) == {"not_found"}


def test_the_wider_search_counts_against_an_answer():
    sequences = random_sequences(10_000)
    memory = holding(sequences, checks=2)
    cues = damaged_cues(sequences[:200], ["wrong"] * 2, np.random.default_rng(4), True)
    recalled = memory.recall(cues, errors=2, anywhere=True)
    assert (recalled.sequences == sequences[:200]).all(axis=1).mean() > 0.9
    assert (recalled.status == "verified").mean() < 0.2


@given(
    stored=st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=20), min_size=1, max_size=6),
    cue=st.lists(st.integers(-1, 3), max_size=8).map(lambda cue: [1, *cue, 2, 0]),
    errors=st.integers(0, 2),
    precoding=st.booleans(),
    anywhere=st.booleans(),
)
def test_search_finds_the_nearest_in_the_stored_list(stored, cue, errors, precoding, anywhere):
    stored = [*stored, [3, 2]]
    memory = holding(stored, 9, 70, 5, precoding=precoding, checks=8)
    cues = [cue, [*stored[0][:2], 0, 1, 3, *stored[0][4:9]], [-1, *stored[0][-7:], 3, 0]]
    recalled = memory.recall(cues, errors=errors, anywhere=anywhere, most_matches=100, budget=10**8)
    for row, cue in enumerate(cues):
        readings = [(False, False)] * (len(cue) < 5) + [(anywhere, True)]
        nearest = (
            {tuple(each) for each in stored if edit_distance(cue, each, *reading) <= allowed}
            for allowed in range(errors + 1)
            for reading in readings
        )
        expected = next(filter(None, nearest), set())
        found = {tuple(match.tolist()) for match in recalled.matches_of(row)}
        if recalled.status[row] != "ambiguous" or not precoding:  # else it may list wrong decodings
            assert found == expected


def test_a_short_cue_is_not_matched_to_a_wrong_decoding():
    stored = [*random_sequences(300, length=40).tolist(), [1, 2]]
    cues = random_sequences(20, seed=5, length=2)
    recalled = holding(stored, precoding=True).recall(cues, anywhere=True, budget=10**7)
    for row in np.flatnonzero(recalled.status == "verified"):
        assert recalled.matches_of(row)[0].tolist() in stored
    assert (recalled.sequences[:, 0] >= 0).any()


@given(
    stored=st.lists(
        st.lists(st.integers(0, 5), min_size=1, max_size=30).map(tuple), min_size=1, max_size=8
    ),
    precoding=st.booleans(),
)
def test_removing_equals_never_having_stored(stored, precoding):
    rest = list(set(stored) - {stored[0]})
    memory, never = (
        holding(rows, 9, 70, 4, precoding=precoding, checks=8) for rows in (stored, rest)
    )
    memory.remove(stored[:1])
    np.testing.assert_array_equal(memory.links, never.links)
    for name in "stored", "longest", "has_short":
        assert getattr(memory, name) == getattr(never, name)


def test_removal_from_thousands():
    sequences = random_sequences(3000)
    memory = holding(sequences)
    assert memory.recall(sequences[:1, 40:52], anywhere=True).status[0] == "verified"
    memory.remove(sequences[:3])
    np.testing.assert_array_equal(memory.links, holding(sequences[3:]).links)
    assert memory.recall(sequences[:1, 40:52], anywhere=True).status[0] == "not_found"


@pytest.mark.parametrize(
    ("count", "options", "part", "message"),
    [
        (9000, {}, 100, "too full"),
        (5, {"checks": 0}, 100, "without check symbols"),
        (5, {}, 99, "not stored"),
        (1500, {"checks": 1}, 100, "more sequences pass their checks"),
    ],
)
def test_a_removal_that_cannot_be_verified_changes_nothing(count, options, part, message):
    sequences = random_sequences(count)
    memory = holding(sequences, **options)
    with pytest.raises(UserError, match=message):
        memory.remove(sequences[:1, :part])
    np.testing.assert_array_equal(memory.links, holding(sequences, **options).links)


def test_a_link_that_no_sequence_explains_stops_a_removal():
    sequences = random_sequences(5)
    memory = holding(sequences)
    memory.links[3, 3, 3, 3] ^= 1
    with pytest.raises(UserError, match="do not account for every link"):
        memory.remove(sequences[:1])
