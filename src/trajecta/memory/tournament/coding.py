"""Check symbols and precoding. Both are part of the stored format.

Precoding adds a key to each symbol, modulo the alphabet. The key is `state % alphabet`, and each
symbol moves the state through a fixed permutation, `table`. So the stored symbols are uniform
however skewed the originals, and a repeated phrase is stored differently each time. A step can be
undone, and the states are few enough to try them all, which keeps recall from the middle of a
sequence possible. A table of one state leaves the symbols as they are.

The first state comes from a hash of the whole sequence. Otherwise an opening that many sequences
share, such as a log's date, would be the same neurons in all of them, linked to everything after.
A sequence shorter than the degree starts from state 0, since its few links could not rule out
the other states.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.compiling import kernel, step
from trajecta.memory.tournament.bits import as_int, bit

STATES_PER_SYMBOL = 256
FIRST_STATES = 1024
# Longer sequences start from state 0. They are too few to crowd an opening, and a walk back
# through one would take many places for its start.
MAX_VARIED_LENGTH = 4096
EMPTY_HASH = np.uint64(0)


def _mix(value: Any) -> Any:
    """One round of SplitMix64, on a uint64 or an array of them."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


mix = step(_mix)


@lru_cache(maxsize=8)
def state_table(alphabet: int, precoding: bool) -> Array:
    # Sorted hashes, since NumPy does not promise the same random permutation in every release.
    states = np.arange(alphabet * STATES_PER_SYMBOL if precoding else 1, dtype=np.uint64)
    return np.argsort(_mix(states)).astype(np.int32)


@step
def absorb(digest: np.uint64, symbol: int) -> np.uint64:
    """The hash of a sequence, from its last symbol and the hash of the rest."""
    return np.uint64(mix(digest ^ np.uint64(symbol)))


@step
def check_symbol(digest: np.uint64, index: int, alphabet: int) -> int:
    return as_int(mix(~digest + np.uint64(index)) % np.uint64(alphabet))


@step
def next_state(table: Array, alphabet: int, state: int, symbol: int) -> int:
    return as_int(table[(state + symbol * alphabet) % len(table)])


@step
def previous_state(inverse: Array, alphabet: int, state: int, coded: int) -> int:
    """The state that wrote the stored symbol `coded` and then became `state`."""
    moved = as_int(inverse[state])
    return (moved - (coded - moved) % alphabet * alphabet) % len(inverse)


@step
def precode(table: Array, alphabet: int, state: int, plain: Array, coded: Array) -> None:
    for position in range(len(plain)):
        coded[position] = (plain[position] + state) % alphabet
        state = next_state(table, alphabet, state, plain[position])


@step
def undo_precoding(table: Array, alphabet: int, state: int, coded: Array, plain: Array) -> None:
    for position in range(len(coded)):
        plain[position] = (coded[position] - state) % alphabet
        state = next_state(table, alphabet, state, plain[position])


@step
def first_states(table: Array, length: int) -> int:
    """A sequence of this length starts from a state below this."""
    return min(len(table), FIRST_STATES) if length <= MAX_VARIED_LENGTH else 1


@step
def _digest(symbols: Array) -> np.uint64:
    digest = EMPTY_HASH
    for symbol in symbols:
        digest = absorb(digest, symbol)
    return digest


@step
def first_state(table: Array, degree: int, sequence: Array) -> int:
    """The precoding state that a sequence starts from."""
    states = first_states(table, len(sequence)) if len(sequence) >= degree else 1
    return as_int(_digest(sequence) % np.uint64(states)) if states > 1 else 0


@kernel
def encode(
    links: Array, table: Array, checks: int, plain: Array, offsets: Array, coded: Array
) -> None:
    """Precode sequences laid end to end, and follow each with its check symbols."""
    _, degree, alphabet, _ = links.shape
    for row in range(len(offsets) - 1):
        sequence = plain[offsets[row] : offsets[row + 1]]
        length, out = len(sequence), coded[offsets[row] + row * checks :]
        precode(table, alphabet, first_state(table, degree, sequence), sequence, out)
        digest = _digest(out[:length])
        for index in range(checks):
            out[length + index] = check_symbol(digest, index, alphabet)


@kernel
def precode_cues(links: Array, table: Array, cues: Array, coded: Array, states: Array) -> None:
    """Precode each cue from the first state that gives it the most links, the lowest if tied."""
    clusters, degree, alphabet, _ = links.shape
    for row in range(len(cues)):
        path, most = coded[row], -1
        for state in range(first_states(table, cues.shape[1])):
            precode(table, alphabet, state, cues[row], path)
            score = 0
            for position in range(cues.shape[1]):
                node = as_int(path[position])
                for back in range(min(degree, position)):
                    word = links[position % clusters, back, path[position - 1 - back], node >> 6]
                    score += word & bit(node) != 0
            if score > most:
                states[row], most = state, score
        precode(table, alphabet, states[row], cues[row], path)


@kernel
def decode(table: Array, alphabet: int, states: Array, rows: Array) -> None:
    """Undo each row's precoding, in place."""
    for row in range(len(rows)):
        undo_precoding(table, alphabet, states[row], rows[row], rows[row])
