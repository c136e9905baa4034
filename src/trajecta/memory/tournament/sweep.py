"""Every retrieval that the paper's Figures 7 to 10 compare, and search, over many sizes."""

from collections.abc import Sequence
from itertools import chain

from trajecta.memory.tournament.simulation import Score, Simulation, simulate
from trajecta.parallel import run_jobs

SHORT_LOOKAHEAD = 3


def sweep(base: Simulation, sizes: Sequence[int]) -> list[Score]:
    """Score each of the figures' methods at each number of stored sequences."""
    short = min(SHORT_LOOKAHEAD, base.furthest_lookahead) or None
    variants = (
        {"methods": ["search", "winner", "cache", "explore", "backward"], "feedback": 0},
        {"methods": ["explore"], "lookahead": short},
        {"methods": ["explore"], "technique": "forward"},
        {"methods": ["explore"], "technique": "clique"},
        {"methods": ["forward", "backward"], "feedback": base.degree // 2},
    )
    jobs = [base.changed(stored=size, **changes) for size in sizes for changes in variants]
    scores = chain.from_iterable(run_jobs(_scores, jobs, "Sweep"))
    # In a small network two variants can come to the same thing.
    return list({(score.label, score.stored): score for score in scores}.values())


def _scores(simulation: Simulation) -> list[Score]:
    return list(simulate(simulation))
