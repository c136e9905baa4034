"""The tournament memory against plain NumPy, and its capacity.

python -m benchmarks.tournament [TEXT_FILE]

Capacity on English is measured on the lines of TEXT_FILE, if one is given.
"""

import os
import runpy
import sys
from functools import partial
from pathlib import Path

os.environ["NUMBA_NUM_THREADS"] = "1"

import numpy as np

from benchmarks.timing import best_seconds, print_table
from trajecta.memory import TournamentMemory
from trajecta.memory.tournament.simulation import Simulation, simulate
from trajecta.memory.tournament.units import read_sequences

# By path, since an installed package can own the name `tests`.
PLAIN = Path(__file__).parents[1] / "tests/memory/tournament/plain.py"
PlainNetwork = runpy.run_path(str(PLAIN))["PlainNetwork"]

CUES, PLAIN_CUES = 2000, 40
TEXT_CUE, TEXT_TRIALS = 24, 500


def speed(stored):
    sequences = Simulation(stored=stored).sequences()
    published, checked = TournamentMemory(checks=0, feedback=6), TournamentMemory()
    published.store(sequences)
    checked.store(sequences)
    plain, looped = (PlainNetwork(sequences, 20, 256, 12, feedback) for feedback in (0, 6))
    draws = np.random.default_rng(0).random((PLAIN_CUES, 100))
    first, last = sequences[:CUES, :12], sequences[:CUES, -12:]
    for method, memory, cues, baseline in (
        ("search", checked, first, lambda cue, _: plain.full_score_paths(cue, 100)),
        ("winner", published, first, plain.winner),
        ("cache", published, first, plain.cache),
        ("explore", published, first, plain.explore),
        ("forward", published, first, looped.forward),
        ("backward", published, last, looped.backward),
    ):
        fast = best_seconds(partial(memory.recall, cues, 100, method)) / CUES
        slow = best_seconds(partial(one_by_one, baseline, cues, draws)) / PLAIN_CUES
        yield f"{stored:,}", method, fast * 1e6, slow * 1e6, slow / fast


def one_by_one(method, cues, draws):
    return list(map(method, cues, draws))


def size():
    sequences, memory = Simulation().sequences(), TournamentMemory()
    fast = best_seconds(lambda: memory.store(sequences))
    slow = best_seconds(lambda: PlainNetwork(sequences, 20, 256, 12), repeats=1)
    return [(memory.links.nbytes / 1e6, fast * 1e3, slow * 1e3, slow / fast)]


def errors():
    for stored in (8_000, 10_000, 12_000, 12_500, 13_000):
        scores = list(simulate(Simulation(stored=stored, trials=1000)))
        yield f"{stored:,}", *(f"{score.ser:.3f} / {score.cer:.3f}" for score in scores)


def text_capacity(path, precoding):
    """The most lines at which 99% come back verified from their first TEXT_CUE bytes."""
    lines = read_sequences(path, "text", 256, whole=False).values()
    # One line for each opening, since a cue that two lines share has no one answer.
    lines = list(
        {line[:TEXT_CUE].tobytes(): line for line in lines if len(line) > TEXT_CUE}.values()
    )

    def holds(count):
        memory = TournamentMemory(precoding=precoding)
        memory.store(lines[:count])
        trials = lines[:count][:: max(1, count // TEXT_TRIALS)]
        recalled = memory.recall([line[:TEXT_CUE] for line in trials])
        right = [
            status == "verified" and np.array_equal(recalled.matches_of(row)[0], trials[row])
            for row, status in enumerate(recalled.status)
        ]
        return np.mean(right) >= 0.99

    low, high = 1, len(lines)
    while high > 1.01 * low + 1:
        middle = max(low + 1, int((low * high) ** 0.5))
        low, high = (middle, high) if holds(middle) else (low, middle)
    note = " (the whole file)" if high == len(lines) else ""
    return "on" if precoding else "off", f"{low:,}{note}", f"{sum(map(len, lines[:low])):,}"


if __name__ == "__main__":
    print_table(
        "Tournament memory: CPU time a recall, on one thread",
        ["stored", "method", "Trajecta, µs", "plain NumPy, µs", "times faster"],
        [row for stored in (4_000, 8_000, 10_000) for row in speed(stored)],
    )
    header = ["network, MB", "Trajecta, ms", "plain NumPy, ms", "times faster"]
    print_table("Storing 10,000 sequences", header, size())
    header = ["stored", "Search", "Winner", "Cache", "Explore-7"]
    print_table("SER / CER over 1,000 recalls", header, errors())
    for path in map(Path, sys.argv[1:]):
        rows = [text_capacity(path, precoding) for precoding in (False, True)]
        print_table(f"Capacity on {path.name}", ["precoding", "lines", "bytes"], rows)
