"""The memory: a chain of tournaments, one bit a link."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from trajecta.arrays import Array
from trajecta.errors import UserError
from trajecta.memory.tournament import coding
from trajecta.memory.tournament.chunks import over_chunks
from trajecta.memory.tournament.layout import Layout
from trajecta.memory.tournament.links import add_links, mirror_links
from trajecta.memory.tournament.listing import cannot_remove, list_stored
from trajecta.memory.tournament.recalling import search_cues, walk_cues
from trajecta.memory.tournament.retrieval import Method, Recall, Retrieval
from trajecta.memory.tournament.symbols import Rows, flatten

MAX_RECALLED = 2**29  # symbols from one call
LINKS_PER_CHUNK = 200_000  # fewer are added sooner than a thread starts


class TournamentMemory:
    """Stores sequences of symbols, and recalls each from a fragment, the cue.

    Position t lives in cluster t mod `clusters`, and is linked to the next `degree` positions.
    The other options are `Layout`'s; `checks=0` is the network as published. Any number of
    threads may recall at once, while none stores or removes.
    """

    def __init__(
        self, clusters: int = 20, alphabet: int = 256, degree: int = 12, **options: Any
    ) -> None:
        dimensions = {"clusters": clusters, "alphabet": alphabet, "degree": degree}
        self.layout = Layout.parse(dimensions | options, "memory")
        self.links = np.zeros(self.layout.shape, np.uint64)
        self.table = coding.state_table(self.layout.alphabet, self.layout.precoding)
        self.stored = 0
        self.longest = 0
        self.has_short = False  # whether any stored sequence is shorter than the degree

    @property
    def shortest_cue(self) -> int:
        """The fewest symbols that search takes: the degree, unless shorter sequences are stored."""
        return 1 if self.has_short else self.layout.degree

    @property
    def density(self) -> float:
        """The share of the possible links that are set."""
        return float(self._densities().mean())

    @property
    def load(self) -> float:
        """How full the network is: search is dependable up to 1, given uniform stored symbols."""
        # Short sequences crowd the first clusters, so each cluster is judged on its own.
        densities = self._densities()
        density = float((densities if self.has_short else densities.mean(axis=1)).max())
        highest = self.layout.highest_density(self.longest)
        return math.log1p(-min(density, 1 - 1e-9)) / math.log1p(-highest)

    def store(self, sequences: Rows) -> None:
        """Add sequences: an (n, length) array of integers, or rows of different lengths."""
        self._add(*self._encode(sequences))

    def remove(self, sequences: Rows) -> None:
        """Forget these whole sequences, leaving the network as if they had never been stored.

        The others are recalled and stored afresh. Nothing changes, and a `UserError` says why,
        unless those recalled give back every link and the removed ones are then gone.
        """
        checks = self.layout.check_symbols
        if not checks:
            raise cannot_remove("without check symbols the sequences cannot be told apart")
        coded, starts = self._encode(sequences)
        unwanted = {coded[start:end].tobytes() for start, end in pairwise(starts)}
        limits = self.shortest_cue, max(self.longest, 1), checks, self.stored
        listed = list_stored(self.links, self._densities(), *limits)
        if not unwanted <= {row.tobytes() for row in listed}:
            raise UserError("Nothing was removed: a sequence is not stored. Give each one whole.")
        kept = [row for row in listed if row.tobytes() not in unwanted]
        rebuilt = TournamentMemory(**self.layout.model_dump())
        if kept:
            rebuilt._add(np.concatenate(kept), np.cumsum([0, *map(len, kept)]))
        restored = rebuilt.links.copy()
        for start, end in pairwise(starts):
            own = np.zeros_like(restored)
            add_links(own, coded, np.array([start, end]), 0, self.layout.degree)
            if not (own & ~rebuilt.links).any():
                raise cannot_remove("other sequences use all of its links, so it would come back")
            restored |= own
        if not np.array_equal(restored, self.links):
            raise cannot_remove("the sequences that were recalled do not account for every link")
        self.__dict__ = vars(rebuilt)

    def recall(
        self, cues: Rows, length: int | None = None, method: Method = "search", **options: Any
    ) -> Recall:
        """The sequences that start with `cues`. The other options are `Retrieval`'s.

        Search also finds the length if none is given, and with `anywhere=True` the cue's
        position. It takes -1 as a gap in a cue, and with `errors=n` finds the nearest sequence
        within n wrong, missing or extra symbols. The cues of Backward retrieval are the
        sequences' last symbols.
        """
        retrieval = Retrieval.parse({"length": length, "method": method, **options}, "recall")
        shortest = self.shortest_cue if retrieval.method == "search" else self.layout.degree
        plain, offsets = flatten(cues, self.layout, "cue", shortest)
        longest_cue = (offsets[1:] - offsets[:-1]).max(initial=0)
        if retrieval.length and longest_cue > retrieval.length + retrieval.errors:
            raise UserError(f"A cue has {longest_cue} symbols, more than the length of {length}.")
        per_cue = (retrieval.length or self.longest) * retrieval.most_matches
        if (len(offsets) - 1) * per_cue > MAX_RECALLED:
            raise UserError(f"Give at most {max(1, MAX_RECALLED // per_cue):,} such cues at once.")
        if retrieval.method == "search":
            return search_cues(self, plain, offsets, retrieval)
        return walk_cues(self, plain, offsets, retrieval)

    def _encode(self, sequences: Rows) -> tuple[Array, Array]:
        """The sequences as they are stored, end to end, and the offsets between them."""
        checks = self.layout.check_symbols
        shortest = 1 if checks else self.layout.degree  # only check symbols mark an early end
        plain, offsets = flatten(sequences, self.layout, "sequence", shortest)
        starts = offsets + checks * np.arange(len(offsets))
        if not (checks or self.layout.precoding):
            return plain, starts
        coded = np.empty(starts[-1], np.int16)
        coding.encode(self.links, self.table, checks, plain, offsets, coded)
        return coded, starts

    def _add(self, coded: Array, starts: Array) -> None:
        over_chunks(
            lambda backs: add_links(self.links, coded, starts, backs.start, backs.stop),
            self.layout.degree,
            1 + LINKS_PER_CHUNK // (1 + len(coded)),
        )
        lengths = np.diff(starts) - self.layout.check_symbols
        self.stored += len(lengths)
        self.longest = int(lengths.max(initial=self.longest))
        self.has_short |= bool((lengths < self.layout.degree).any())
        vars(self).pop("mirror", None)

    def _densities(self) -> Array:
        counts: Array = np.bitwise_count(self.links).sum(axis=(2, 3))
        return counts / self.layout.alphabet**2

    @cached_property
    def mirror(self) -> Array:
        return mirror_links(self.links)

    @cached_property
    def inverse_table(self) -> Array:
        return np.argsort(self.table).astype(np.int32)
