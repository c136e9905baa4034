"""The tournament memory with damaged cues: how often it is right, and how often falsely sure.

python -m benchmarks.damaged_cues [NEVER_STORED_CUES]

8,000 random sequences of 100 symbols are stored. A cue is 24 symbols from anywhere in one.
"""

import sys
import time

import numpy as np

from benchmarks.timing import fresh_seed, print_table
from tests.memory.tournament.plain import damaged_cues
from trajecta.errors import UserError
from trajecta.memory import TournamentMemory

FAULTS = ["wrong wrong", "gap gap", "missing missing", "extra extra", "wrong gap", "wrong missing"]
CUES = 2000
PRECODED_SHARE = 0.05  # of the cues, since each piece is then tried in 65,536 states
BATCH = 10_000


def filled(stored, rng, **options):
    memory, sequences = TournamentMemory(**options), rng.integers(256, size=(stored, 100))
    memory.store(sequences)
    return memory, sequences


def recall_rates(rng):
    for precoding in False, True:
        memory, sequences = filled(8000, rng, precoding=precoding)
        memory.recall([[*range(24), -1]])  # loads the kernel
        for faults in FAULTS:
            wanted = sequences[rng.integers(8000, size=int(CUES * PRECODED_SHARE**precoding))]
            cues = damaged_cues(wanted, faults.split(), rng, anywhere=True)
            start = time.process_time()
            recalled = memory.recall(cues, errors=2, anywhere=True)
            each = 1e3 * (time.process_time() - start) / len(cues)
            verified, right = recalled.status == "verified", (recalled.sequences == wanted).all(1)
            share = f"{(verified & right).mean():.2%}"
            yield precoding, faults, len(cues), share, (verified & ~right).sum(), each


def false_answers(count, rng):
    """A near miss has three wrong symbols; its own sequence is right if it is within two edits."""
    for precoding in False, True:
        memory, sequences = filled(8000, rng, precoding=precoding)
        stored = {row.tobytes() for row in sequences.astype(np.int16)}
        total = int(count * PRECODED_SHARE ** (2 * precoding))
        for kind in "random", "near miss":
            verified = false = 0
            for first in range(0, total, BATCH):
                size = min(BATCH, total - first)
                cues = rng.integers(256, size=(size, 24))
                if kind == "near miss":
                    near = sequences[rng.integers(8000, size=size)]
                    cues = damaged_cues(near, ["wrong"] * 3, rng, anywhere=True)
                recalled = memory.recall(cues, errors=2, anywhere=True)
                answers = recalled.sequences[recalled.status == "verified"]
                verified += len(answers)
                false += sum(row.tobytes() not in stored for row in answers)
            yield precoding, kind, f"{total:,}", verified, false


def removal(rng):
    for stored in 1000, 4000, 6000, 7000:
        memory, sequences = filled(stored, rng)
        load, start = f"{memory.load:.0%}", time.process_time()
        try:
            memory.remove(sequences[:1])
        except UserError:
            yield f"{stored:,}", load, "refused", time.process_time() - start
        else:
            yield f"{stored:,}", load, "removed", time.process_time() - start


if __name__ == "__main__":
    rng = np.random.default_rng(seed := fresh_seed())
    header = ["precoding", "faults", "cues", "right and verified", "falsely verified", "CPU ms"]
    print_table(f"Cues with two faults, from seed {seed}", header, recall_rates(rng))
    rows = false_answers(int(sys.argv[1]) if sys.argv[1:] else 100_000, rng)
    header = ["precoding", "cue", "cues", "verified", "verified but not stored"]
    print_table("Cues that were never stored", header, rows)
    print_table("Removing a sequence", ["stored", "full", "outcome", "CPU seconds"], removal(rng))
