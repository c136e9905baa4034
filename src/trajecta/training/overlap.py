"""Recognising training people from their records, without holding their ids.

Each value sets bits of a half-full Bloom filter, chosen by the id, the age at the visit, the
measure and the value together. A real record passes value after value, as no stranger's does.

The filter in a bundle gets one bit a value, so about half of all guesses pass, for any id, and no
value can be read out of it. A sharper one is made in memory where the training data is at hand.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self

import numpy as np

from trajecta.arrays import Array, Floats, Ints, Mask
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import is_imaging

PEOPLE = "people.npz"
SHARP_BITS = 7  # for one value, at most
MAX_VALUES = 2_000_000  # a larger cohort has fewer of its measures fingerprinted, scans last
MIN_MEASURES = 12
CORRECTED = 0.05  # the share of a known visit's values that may have been edited since
COINCIDENCE_MARGIN = 1.5  # people of one age are more alike than two picked at random
ODDS = 1000  # strangers reach such odds by chance less than once in as many tries


@dataclass(frozen=True)
class Overlap:
    found: bool  # whether anyone was trained on, even if their visits are too few to say who
    known: Mask  # (people,) who surely was
    checked: Mask  # (people,) who has a value that could be looked up


@dataclass(frozen=True)
class Fingerprints:
    measures: tuple[str, ...]
    bits: Ints  # (measures,) how many a value sets
    packed: Array  # the filter, eight bits a byte

    @classmethod
    def fit(cls, histories: Histories, people: Ints, sharp: bool = False) -> Self:
        """From all of `people`'s visits. A `sharp` filter gives values away: never store it."""
        histories = histories.up_to(histories.latest[np.unique(people)])
        count = max(MIN_MEASURES, MAX_VALUES // len(histories.age))
        histories = histories.with_measures(
            tuple(sorted(histories.measures, key=is_imaging)[:count])
        )
        entropy = np.array([_entropy(values) for values in histories.values.T])
        # One bit would be too much of a measure that has few values.
        bits = (np.minimum(entropy + 2, SHARP_BITS) if sharp else entropy >= 2).astype(np.int64)
        set_bits = bits @ (~np.isnan(histories.values)).sum(axis=0)
        # Sized in powers of two, a later version's filter passes the same wrong guesses, so that
        # comparing versions does not narrow them down.
        marks = np.zeros(2 ** round(np.log2(8 + set_bits / np.log(2))), dtype=bool)
        for _, _, places in _places(histories, bits, len(marks)):
            marks[places] = True
        return cls(histories.measures, bits, np.packbits(marks))

    def overlap(self, histories: Histories) -> Overlap:
        evidence, checked = self._evidence(histories.with_measures(self.measures))
        # The share of the file that was trained on is unknown: anything from one person to all.
        shares = np.geomspace(1 / (len(evidence) + 1), 0.9, 5)[:, None]
        by_share = np.logaddexp(np.log1p(-shares), np.log(shares) + evidence).sum(axis=1)
        odds = np.logaddexp.reduce(by_share) - np.log(len(shares))
        known = evidence > np.log(ODDS * len(evidence))
        return Overlap(bool(odds > np.log(ODDS) or known.any()), known, checked)

    def _evidence(self, histories: Histories) -> tuple[Floats, Mask]:
        """(people,) the log likelihood ratio for having been trained on, and who has any."""
        marks = np.unpackbits(self.packed).view(bool)
        filled = marks.mean()
        # Scans are often processed again, so a visit's scan and its tests are judged apart.
        records = np.zeros((2, len(histories.age)))
        # Studies that share ids and ages also share common values by coincidence. Giving each visit
        # the values of another shows how often.
        swapped = replace(histories, values=np.roll(histories.values, len(histories.age) // 2, 0))
        lookups = (_places(version, self.bits, len(marks)) for version in (histories, swapped))
        for (column, rows, places), (*_, decoys) in zip(*lookups, strict=True):
            by_filter = filled ** self.bits[column]
            excess = max(marks[decoys].all(axis=0).mean() - by_filter, 0)
            by_chance = min(by_filter + COINCIDENCE_MARGIN * excess, 1)
            ratio = CORRECTED + (1 - CORRECTED) * marks[places].all(axis=0) / by_chance
            records[int(is_imaging(self.measures[column])), rows] += np.log(ratio)
        by_visit = np.logaddexp(0, records).sum(axis=0) - 2 * np.log(2)  # each may be new
        starts = histories.offsets[:-1]
        checked = np.logical_or.reduceat(records.any(axis=0), starts)
        return np.add.reduceat(by_visit, starts), checked


def _entropy(values: Floats) -> float:
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    shares = counts / counts.sum()
    return float(-shares @ np.log2(shares))


def _places(histories: Histories, bits: Ints, size: int) -> Iterator[tuple[int, Ints, Ints]]:
    """For each measure: its column, the rows that have it, and their (bits, rows) places."""
    hundredths = np.round(histories.age * 100).astype(np.uint64)
    # Pooling turns an id into `study:id`, which the study's own file does not have.
    ids = _hashed(subject.rpartition(":")[2] for subject in histories.subjects)
    visit = _mixed(ids[histories.person] + hundredths)
    for column, measure in enumerate(_hashed(histories.measures)):
        values = histories.values[:, column] + np.float32(0)  # -0 becomes 0
        rows = np.flatnonzero(~np.isnan(values))
        if bits[column] and len(rows):
            value = _mixed(_mixed(visit[rows] ^ measure) + values[rows].view(np.uint32))
            draws = np.arange(bits[column], dtype=np.uint64)[:, None]
            yield column, rows, _mixed(value + draws) % np.uint64(size)


def _hashed(texts: Iterable[str]) -> Array:
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype="<u8")


def _mixed(keys: Array) -> Array:
    """SplitMix64's finaliser: every bit of a key affects every bit of the result."""
    keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
    mixed: Array = keys ^ keys >> 31
    return mixed
