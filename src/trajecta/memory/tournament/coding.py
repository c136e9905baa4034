"""Check symbols and precoding. Both are part of the stored format.

Precoding adds a key to each symbol, modulo the alphabet. The key is `state % alphabet`, and each
symbol moves the state through a fixed permutation, `table`, starting from 0. So the stored
symbols are uniform however skewed the originals, and a repeated phrase is stored differently each
time. A step can be undone, and the states are few enough to try them all, which keeps recall from
the middle of a sequence possible. A table of one state leaves the symbols as they are.
"""

from functools import lru_cache

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.tournament.bits import kernel, step

STATES_PER_SYMBOL = 256
EMPTY_HASH = np.uint64(0)


def _mix(value: Array) -> Array:
    """One round of SplitMix64."""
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
    return mix(digest ^ np.uint64(symbol))  # type: ignore[no-any-return]


@step
def check_symbol(digest: np.uint64, index: int, alphabet: int) -> int:
    return np.int64(mix(~digest + np.uint64(index)) % np.uint64(alphabet))  # type: ignore[return-value]


@step
def next_state(table: Array, alphabet: int, state: int, symbol: int) -> int:
    return np.int64(table[(state + symbol * alphabet) % len(table)])  # type: ignore[return-value]


@step
def previous_state(inverse: Array, alphabet: int, state: int, coded: int) -> int:
    """The state that wrote the stored symbol `coded` and then became `state`."""
    moved = int(inverse[state])
    return (moved - (coded - moved) % alphabet * alphabet) % len(inverse)


@step
def precode(table: Array, alphabet: int, state: int, plain: Array, coded: Array) -> None:
    for position in range(len(plain)):
        coded[position] = (plain[position] + state) % alphabet
        state = next_state(table, alphabet, state, plain[position])


@kernel
def encode(
    table: Array, alphabet: int, checks: int, plain: Array, offsets: Array, coded: Array
) -> None:
    """Precode sequences laid end to end, and follow each with its check symbols."""
    for row in range(len(offsets) - 1):
        sequence = plain[offsets[row] : offsets[row + 1]]
        out = coded[offsets[row] + row * checks :]
        precode(table, alphabet, np.int64(0), sequence, out)
        digest = EMPTY_HASH
        for position in range(len(sequence)):
            digest = absorb(digest, out[position])
        for index in range(checks):
            out[len(sequence) + index] = check_symbol(digest, index, alphabet)


@kernel
def decode(table: Array, alphabet: int, rows: Array) -> None:
    """Undo the precoding of each row up to its padding, in place."""
    for row in range(len(rows)):
        state = 0
        for position in range(rows.shape[1]):
            if rows[row, position] < 0:
                break
            rows[row, position] = (rows[row, position] - state) % alphabet
            state = next_state(table, alphabet, state, rows[row, position])
