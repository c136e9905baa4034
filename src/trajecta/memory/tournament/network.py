"""The memory: a chain of tournaments, one bit a link."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from trajecta.arrays import Array
from trajecta.errors import UserError
from trajecta.memory.tournament import coding, locate, search
from trajecta.memory.tournament.chunks import over_chunks
from trajecta.memory.tournament.explore import new_sets
from trajecta.memory.tournament.layout import Layout
from trajecta.memory.tournament.links import add_links, mirror_links
from trajecta.memory.tournament.published import Rules, walk
from trajecta.memory.tournament.retrieval import Method, Recall, Retrieval
from trajecta.memory.tournament.symbols import Rows, flatten

# The most that a verified answer may owe to luck: the ends tested times each one's chance.
MAX_LUCK = 1e-3
MAX_RECALLED = 2**29  # symbols from one call
LOOKAHEAD = 7  # the paper's choice
# Less work than this is done sooner than a thread starts.
CUES_PER_CHUNK = 32
LINKS_PER_CHUNK = 200_000


class TournamentMemory:
    """Stores sequences of symbols, and recalls them from `degree` symbols or more.

    Position t lives in cluster t mod `clusters`, and is linked to the next `degree` positions.
    The other options are `Layout`'s; `checks=0` is the network as published. Any number of
    threads may recall at once, while none stores.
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

    @property
    def density(self) -> float:
        """The share of the possible links that are set."""
        return float(self._densities().mean())

    @property
    def load(self) -> float:
        """How full the network is: search is dependable up to 1, given uniform stored symbols."""
        # Short sequences crowd the first clusters, so each cluster is judged on its own.
        density = float(self._densities().mean(axis=1).max())
        highest = self.layout.highest_density(self.longest)
        return math.log1p(-min(density, 1 - 1e-9)) / math.log1p(-highest)

    def store(self, sequences: Rows) -> None:
        """Add sequences: an (n, length) array of integers, or rows of different lengths."""
        plain, offsets = flatten(sequences, self.layout, "sequence")
        checks = self.layout.check_symbols
        starts = offsets + checks * np.arange(len(offsets))
        coded = plain
        if checks or self.layout.precoding:
            coded = np.empty(starts[-1], np.int16)
            coding.encode(self.table, self.layout.alphabet, checks, plain, offsets, coded)
        over_chunks(
            lambda backs: add_links(self.links, coded, starts, backs.start, backs.stop),
            self.layout.degree,
            1 + LINKS_PER_CHUNK // (1 + len(coded)),
        )
        self.stored += len(offsets) - 1
        self.longest = int(np.diff(offsets).max(initial=self.longest))
        vars(self).pop("_mirror", None)

    def recall(
        self, cues: Rows, length: int | None = None, method: Method = "search", **options: Any
    ) -> Recall:
        """The sequences that start with `cues`. The other options are `Retrieval`'s.

        Search also finds the length if none is given, and with `anywhere=True` the cue's
        position. The cues of Backward retrieval are the sequences' last symbols.
        """
        retrieval = Retrieval.parse({"length": length, "method": method, **options}, "recall")
        plain, offsets = flatten(cues, self.layout, "cue")
        longest_cue = np.diff(offsets).max(initial=0)
        if retrieval.length and longest_cue > retrieval.length:
            raise UserError(f"A cue has {longest_cue} symbols, more than the length of {length}.")
        per_cue = (retrieval.length or self.longest) * retrieval.most_matches
        if (len(offsets) - 1) * per_cue > MAX_RECALLED:
            raise UserError(f"Give at most {max(1, MAX_RECALLED // per_cue):,} such cues at once.")
        if retrieval.method == "search":
            return self._search(plain, offsets, retrieval)
        return self._walk(plain, offsets, retrieval)

    def _search(self, plain: Array, offsets: Array, retrieval: Retrieval) -> Recall:
        links, checks, length = self.links, self.layout.check_symbols, retrieval.length
        if not (length or checks):
            raise UserError("Without check symbols a sequence's end is unknown. Give its length.")
        longest = length or max(self.longest, self.layout.degree)
        bounds = search.Bounds(length or 0, longest, checks, retrieval.steps_for(longest))
        count, positions = len(offsets) - 1, longest + checks + 1
        found = np.full((count, retrieval.most_matches, longest), -1, np.int16)
        tallies = np.zeros((count, 4))

        def from_start(rows: slice) -> None:
            trail = search.new_trail(links, positions, np.uint64)
            starts = offsets[rows.start : rows.stop + 1]
            search.search_from_start(
                links, self.table, bounds, trail, plain, starts, found[rows], tallies[rows]
            )

        def from_anywhere(rows: slice) -> None:
            scratch = locate.new_scratch(links, len(self.table), positions)
            for row in range(rows.start, rows.stop):
                cue = plain[offsets[row] : offsets[row + 1]]
                if len(cue) <= longest:
                    locate.search_anywhere(network, bounds, scratch, cue, found[row], tallies[row])

        if retrieval.anywhere:
            network = locate.Network(links, self._mirror, self.table, self._inverse_table)
            over_chunks(from_anywhere, count, 1 if self.layout.precoding else CUES_PER_CHUNK)
        else:
            over_chunks(from_start, count, CUES_PER_CHUNK)

        matches, steps, ends, chance = tallies.T
        out_of_steps = steps > bounds.budget
        status = np.full(count, "verified" if checks else "unchecked", "U9")
        status[matches == 0] = "not_found"
        status[out_of_steps | (matches > 1) | ((checks > 0) & (ends * chance > MAX_LUCK))] = (
            "ambiguous"
        )
        no_ties = np.zeros(count, np.int64), np.zeros((count, 2, 0), np.int64)
        return Recall(found, status, out_of_steps, *no_ties)

    def _walk(self, plain: Array, offsets: Array, retrieval: Retrieval) -> Recall:
        count, length = len(offsets) - 1, retrieval.length or self.longest
        rules = _rules(self.layout, retrieval, length, np.diff(offsets))
        links, order = (self._mirror, -1) if retrieval.method == "backward" else (self.links, 1)
        paths = np.empty((count, length), np.int16)
        cues, states = plain.reshape(count, rules.known), np.zeros(count, np.int64)
        paths[:, : rules.known] = cues[:, ::order]
        if self.layout.precoding:
            coding.precode_cues(links, self.table, cues, paths, states)
        draws = np.zeros(paths.shape)
        if retrieval.seed is not None:
            np.random.default_rng(retrieval.seed).random(out=draws)
        guessed = np.zeros(paths.shape, bool)
        resolved = np.zeros((count, 2, rules.lookahead), np.int64)
        steps_left = np.zeros(count, np.int64)

        def work(rows: slice) -> None:
            caches = np.empty((length, links.shape[3]), np.uint64)
            per_cue = (array[rows] for array in (draws, paths, guessed, resolved, steps_left))
            walk(links, rules, new_sets(links), caches, *per_cue)

        over_chunks(work, count, CUES_PER_CHUNK)
        if self.layout.precoding:
            coding.decode(self.table, self.layout.alphabet, states, paths)
        status, choices = np.full(count, "unchecked"), guessed.sum(axis=1)
        return Recall(paths[:, None, ::order], status, steps_left < 0, choices, resolved)

    def _densities(self) -> Array:
        counts: Array = np.bitwise_count(self.links).sum(axis=(2, 3))
        return counts / self.layout.alphabet**2

    @cached_property
    def _mirror(self) -> Array:
        return mirror_links(self.links)

    @cached_property
    def _inverse_table(self) -> Array:
        return np.argsort(self.table).astype(np.int32)


def _rules(layout: Layout, retrieval: Retrieval, length: int, cue_lengths: Array) -> Rules:
    """How a published method walks this network, if it can."""
    method, degree = retrieval.method, layout.degree
    known = int(cue_lengths.max(initial=degree))
    furthest = layout.furthest_lookahead
    lookahead = retrieval.lookahead or min(LOOKAHEAD, furthest)
    if retrieval.anywhere:
        raise UserError(f"The {method} method needs the cue's position. Use search to find it.")
    if (cue_lengths != known).any() or known > length:
        raise UserError(f"The {method} method needs cues of one length, {length} at most.")
    if method == "backward" and layout.precoding:
        raise UserError("The backward method cannot undo precoding. Use search, from anywhere.")
    if method == "explore" and lookahead > furthest:
        raise UserError(
            f"lookahead must be under both degree and clusters - degree: {furthest} at most."
        )
    near = degree - layout.feedback
    stages = {"forward": ((0, near), (near, degree)), "backward": ((near, degree), (0, near))}
    scoring, tie_breaking = stages.get(method, ((0, degree), (0, 0)))
    return Rules(
        first_cluster=1 - length if method == "backward" else 0,
        known=known,
        scoring=scoring,
        tie_breaking=tie_breaking,
        cache=method == "cache",
        lookahead=lookahead if method == "explore" else 0,
        techniques=(retrieval.technique != "clique", retrieval.technique != "forward"),
        budget=retrieval.steps_for(length),
    )
