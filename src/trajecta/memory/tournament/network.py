"""The memory: a chain of tournaments, one bit a link."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from trajecta.arrays import Array
from trajecta.errors import UserError
from trajecta.memory.tournament import coding, damaged, locate, search
from trajecta.memory.tournament.chunks import over_chunks
from trajecta.memory.tournament.explore import new_sets
from trajecta.memory.tournament.layout import Layout
from trajecta.memory.tournament.links import add_links, mirror_links
from trajecta.memory.tournament.listing import cannot_remove, list_stored
from trajecta.memory.tournament.published import Rules, walk
from trajecta.memory.tournament.retrieval import Method, Recall, Retrieval
from trajecta.memory.tournament.symbols import GAP, MAX_LENGTH, Rows, flatten

# The highest chance that a verified answer is false: the ends tested times each one's chance.
MAX_FALSE_CHANCE = 1e-3
MAX_RECALLED = 2**29  # symbols from one call
LOOKAHEAD = 7  # the paper's choice
# Less work than this is done sooner than a thread starts.
CUES_PER_CHUNK = 32
LINKS_PER_CHUNK = 200_000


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
            return self._search(plain, offsets, retrieval)
        return self._walk(plain, offsets, retrieval)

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
        vars(self).pop("_mirror", None)

    def _search(self, plain: Array, offsets: Array, retrieval: Retrieval) -> Recall:
        links, checks, length = self.links, self.layout.check_symbols, retrieval.length
        if not (length or checks):
            raise UserError("Without check symbols a sequence's end is unknown. Give its length.")
        longest = length or max(self.longest, self.layout.degree)
        bounds = search.Bounds(length or 0, longest, checks, retrieval.steps_for(longest))
        count, positions = len(offsets) - 1, longest + checks + 1
        found = np.full((count, retrieval.most_matches, longest), -1, np.int16)
        counters, errors = np.zeros((count, 4)), np.zeros(count, np.int64)
        known = offsets[1:] - offsets[:-1]
        if has_gaps := plain.min(initial=0) == GAP:
            known = np.add.reduceat(plain != GAP, offsets[:-1], dtype=np.int64)
        if (fewest := known.min(initial=MAX_LENGTH)) <= retrieval.errors:
            raise UserError(
                f"A cue has {fewest} symbols apart from its gaps. Give at least "
                f"{retrieval.errors + 1}, which is one more than the errors allowed."
            )
        intact = bool(fewest >= self.layout.degree and not has_gaps)

        def from_start(rows: slice) -> None:
            search_path = search.new_search_path(links, positions, np.uint64)
            starts = offsets[rows.start : rows.stop + 1]
            search.search_from_start(
                links, self.table, bounds, search_path, plain, starts, found[rows], counters[rows]
            )

        def from_anywhere(rows: slice) -> None:
            scratch = locate.new_scratch(links, len(self.table), positions)
            for row in range(rows.start, rows.stop):
                cue = plain[offsets[row] : offsets[row + 1]]
                if len(cue) <= longest:
                    locate.search_anywhere(network, bounds, scratch, cue, found[row], counters[row])

        def from_damaged(rows: slice) -> None:
            scratch = locate.new_scratch(links, len(self.table), positions)
            sides = damaged.new_extensions(links, scratch, retrieval.errors)
            place = damaged.ANYWHERE if retrieval.anywhere else damaged.AT_START
            for row in range(rows.start, rows.stop):
                cue, counts = plain[offsets[row] : offsets[row + 1]], counters[row]
                if not counts[search.MATCHES] and len(cue) <= longest + retrieval.errors:
                    errors[row] = damaged.search_damaged(
                        network, bounds, scratch, sides, cue, int(intact), place, found[row], counts
                    )

        repairing = retrieval.errors or not intact
        per_chunk = 1 if self.layout.precoding else CUES_PER_CHUNK
        if retrieval.anywhere or repairing:
            network = locate.Network(links, self._mirror, self.table, self._inverse_table)
        if intact and retrieval.anywhere:
            over_chunks(from_anywhere, count, per_chunk)
        elif intact:
            over_chunks(from_start, count, CUES_PER_CHUNK)
        if repairing and not counters[:, search.MATCHES].all():
            over_chunks(from_damaged, count, per_chunk)

        matches, steps, ends, chance = counters.T
        out_of_steps, false_chance = steps > bounds.budget, ends * chance
        if repairing and self.layout.precoding and longest >= self.layout.degree:
            is_long = found[:, 0, self.layout.degree - 1] >= 0
            false_chance += is_long * self._wrong_state_chance(known, errors)
        status = np.full(count, "verified" if checks else "unchecked", "U9")
        status[matches == 0] = "not_found"
        doubtful = (checks > 0) & (false_chance > MAX_FALSE_CHANCE)
        status[out_of_steps | (matches > 1) | doubtful] = "ambiguous"
        no_ties = np.zeros(count, np.int64), np.zeros((count, 2, 0), np.int64)
        return Recall(found, status, out_of_steps, errors, *no_ties)

    def _wrong_state_chance(self, known: Array, errors: Array) -> Array:
        """A bound on the chance that a cue matches a stored sequence decoded from a wrong state.

        About one wrong first state a sequence passes as right, and decodes to random symbols.
        """
        alphabet = float(self.layout.alphabet)
        repairs = (3.0 * known) ** errors
        chance: Array = self.stored * self.longest * repairs * alphabet ** (errors - known)
        return chance

    def _walk(self, plain: Array, offsets: Array, retrieval: Retrieval) -> Recall:
        count, length = len(offsets) - 1, retrieval.length or self.longest
        if retrieval.errors or plain.min(initial=0) == GAP:
            raise UserError(f"The {retrieval.method} method takes no gaps or errors. Use search.")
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
        errors = np.zeros(count, np.int64)
        return Recall(paths[:, None, ::order], status, steps_left < 0, errors, choices, resolved)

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
