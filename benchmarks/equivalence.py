"""The equivalence simulator against plain NumPy, on one thread, and the whole design search."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_seconds, print_table
from tests.memory.equivalence import plain
from trajecta.memory.equivalence import Simulation, simulate
from trajecta.memory.equivalence.design import Search, search_designs

WIDE = {
    "classes": 6,
    "categories": list("ABCDE"),
    "comparisons": 2,
    "stages": [{"trials_per_pair": {pair: 8}} for pair in ("AB", "AC", "DA", "ED")],
}
CASES = {
    "Spencer and Chase, 100 agents": {"agents": 100},
    "Spencer and Chase, 1,000 agents": {"agents": 1000},
    "The same, slow learners": {"agents": 1000, "beta_h": 0.05},
    "Sidman and Tailby, 1,000 agents": {"protocol": "sidman_tailby"},
    "Devany, 1,000 agents": {"protocol": "devany"},
    "Six classes, two comparisons, 1,000 agents": {"protocol": WIDE},
}


def compare(name):
    settings = Simulation(**CASES[name])
    blocks, accuracy = plain.simulate(settings)
    population = simulate(settings, threads=1)
    np.testing.assert_array_equal(population.blocks, blocks)
    np.testing.assert_allclose(population.agent_accuracy, accuracy, atol=1e-8)
    slow = best_seconds(lambda: plain.simulate(settings), repeats=2)
    fast = best_seconds(lambda: simulate(settings, threads=1), repeats=5)
    return name, 1e6 * slow / settings.agents, 1e6 * fast / settings.agents, slow / fast


def compare_all():
    with threadpool_limits(1):
        rows = [compare(name) for name in CASES]
    header = ["Case", "Plain NumPy, µs an agent", "Trajecta, µs an agent", "Ratio"]
    print_table("Equivalence agents: training and test, one thread", header, rows)


def time_design():
    seconds = best_seconds(
        lambda: search_designs(Simulation(agents=100), Search()), 1, time.perf_counter
    )
    header = ["Structures", "Agents a structure", "Seconds, with confirmation"]
    print_table("Design search, every core", header, [["23,040", 100, seconds]])


if __name__ == "__main__":
    compare_all()
    time_design()
