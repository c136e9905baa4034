"""Recall for a batch of cues, laid end to end in `plain`: which kernels run, and each status."""

from typing import TYPE_CHECKING

import numpy as np

from trajecta.arrays import Array
from trajecta.errors import UserError
from trajecta.memory.tournament import coding, damaged, locate, search
from trajecta.memory.tournament.chunks import over_chunks
from trajecta.memory.tournament.explore import new_sets
from trajecta.memory.tournament.layout import Layout
from trajecta.memory.tournament.published import Rules, walk
from trajecta.memory.tournament.retrieval import Recall, Retrieval
from trajecta.memory.tournament.symbols import GAP, MAX_LENGTH

if TYPE_CHECKING:
    from trajecta.memory.tournament.network import TournamentMemory

# The highest chance that a verified answer is false: the ends tested times each one's chance.
MAX_FALSE_CHANCE = 1e-3
LOOKAHEAD = 7  # the paper's choice
CUES_PER_CHUNK = 32  # fewer are recalled sooner than a thread starts


def search_cues(
    memory: "TournamentMemory", plain: Array, offsets: Array, retrieval: Retrieval
) -> Recall:
    """Search from each cue: exactly first, and then with repairs where that found nothing."""
    links, checks, length = memory.links, memory.layout.check_symbols, retrieval.length
    if not (length or checks):
        raise UserError("Without check symbols a sequence's end is unknown. Give its length.")
    longest = length or max(memory.longest, memory.layout.degree)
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
    intact = bool(fewest >= memory.layout.degree and not has_gaps)

    def from_start(rows: slice) -> None:
        search_path = search.new_search_path(links, positions, np.uint64)
        starts = offsets[rows.start : rows.stop + 1]
        search.search_from_start(
            links, memory.table, bounds, search_path, plain, starts, found[rows], counters[rows]
        )

    def from_anywhere(rows: slice) -> None:
        scratch = locate.new_scratch(links, len(memory.table), positions)
        for row in range(rows.start, rows.stop):
            cue = plain[offsets[row] : offsets[row + 1]]
            if len(cue) <= longest:
                locate.search_anywhere(network, bounds, scratch, cue, found[row], counters[row])

    def from_damaged(rows: slice) -> None:
        scratch = locate.new_scratch(links, len(memory.table), positions)
        sides = damaged.new_extensions(links, scratch, retrieval.errors)
        place = damaged.ANYWHERE if retrieval.anywhere else damaged.AT_START
        for row in range(rows.start, rows.stop):
            cue, counts = plain[offsets[row] : offsets[row + 1]], counters[row]
            if not counts[search.MATCHES] and len(cue) <= longest + retrieval.errors:
                errors[row] = damaged.search_damaged(
                    network, bounds, scratch, sides, cue, int(intact), place, found[row], counts
                )

    repairing = retrieval.errors or not intact
    per_chunk = 1 if memory.layout.precoding else CUES_PER_CHUNK
    if retrieval.anywhere or repairing:
        network = locate.Network(links, memory.mirror, memory.table, memory.inverse_table)
    if intact and retrieval.anywhere:
        over_chunks(from_anywhere, count, per_chunk)
    elif intact:
        over_chunks(from_start, count, CUES_PER_CHUNK)
    if repairing and not counters[:, search.MATCHES].all():
        over_chunks(from_damaged, count, per_chunk)

    matches, steps, ends, chance = counters.T
    out_of_steps, false_chance = steps > bounds.budget, ends * chance
    if repairing and memory.layout.precoding and longest >= memory.layout.degree:
        is_long = found[:, 0, memory.layout.degree - 1] >= 0
        false_chance += is_long * _wrong_state_chance(memory, known, errors)
    status = np.full(count, "verified" if checks else "unchecked", "U9")
    status[matches == 0] = "not_found"
    doubtful = (checks > 0) & (false_chance > MAX_FALSE_CHANCE)
    status[out_of_steps | (matches > 1) | doubtful] = "ambiguous"
    no_ties = np.zeros(count, np.int64), np.zeros((count, 2, 0), np.int64)
    return Recall(found, status, out_of_steps, errors, *no_ties)


def _wrong_state_chance(memory: "TournamentMemory", known: Array, errors: Array) -> Array:
    """A bound on the chance that a cue matches a stored sequence decoded from a wrong state.

    About one wrong first state a sequence passes as right, and decodes to random symbols.
    """
    alphabet = float(memory.layout.alphabet)
    repairs = (3.0 * known) ** errors
    chance: Array = memory.stored * memory.longest * repairs * alphabet ** (errors - known)
    return chance


def walk_cues(
    memory: "TournamentMemory", plain: Array, offsets: Array, retrieval: Retrieval
) -> Recall:
    """Complete each cue by one of the published methods."""
    count, length = len(offsets) - 1, retrieval.length or memory.longest
    if retrieval.errors or plain.min(initial=0) == GAP:
        raise UserError(f"The {retrieval.method} method takes no gaps or errors. Use search.")
    rules = _rules(memory.layout, retrieval, length, np.diff(offsets))
    links, order = (memory.mirror, -1) if retrieval.method == "backward" else (memory.links, 1)
    paths = np.empty((count, length), np.int16)
    cues, states = plain.reshape(count, rules.known), np.zeros(count, np.int64)
    paths[:, : rules.known] = cues[:, ::order]
    if memory.layout.precoding:
        coding.precode_cues(links, memory.table, cues, paths, states)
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
    if memory.layout.precoding:
        coding.decode(memory.table, memory.layout.alphabet, states, paths)
    status, choices = np.full(count, "unchecked"), guessed.sum(axis=1)
    errors = np.zeros(count, np.int64)
    return Recall(paths[:, None, ::order], status, steps_left < 0, errors, choices, resolved)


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
