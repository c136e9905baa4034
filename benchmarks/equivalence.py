"""The equivalence simulator against plain NumPy, on one thread, and the whole design search."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_seconds, fresh_seed, print_table
from tests.memory.equivalence import plain
from trajecta.memory import fit_equivalence
from trajecta.memory.equivalence import AgentSettings, simulate
from trajecta.memory.equivalence.design import DesignOptions, search_designs
from trajecta.memory.equivalence.likelihood import Likelihood
from trajecta.memory.equivalence.parameters import agent_parameters
from trajecta.memory.equivalence.recording import simulate_responses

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
    settings = AgentSettings(**CASES[name])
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


def compare_likelihood(protocol, participants):
    settings = AgentSettings(protocol=protocol, agents=participants, seed=fresh_seed())
    responses, parameters = simulate_responses(settings), agent_parameters(settings)
    likelihood = Likelihood(responses, settings)
    np.testing.assert_allclose(likelihood(parameters), plain.log_likelihood(responses, settings))
    slow = best_seconds(lambda: plain.log_likelihood(responses, settings))
    fast = best_seconds(lambda: likelihood(parameters), repeats=20)
    return protocol, participants, 1e3 * slow, 1e3 * fast, slow / fast


def time_fit(participants):
    trials = simulate(AgentSettings(agents=participants, seed=fresh_seed())).trials()
    seconds = best_seconds(lambda: fit_equivalence(trials, "spencer_chase"), repeats=1)
    return participants, f"{len(trials):,}", seconds


def compare_fitting():
    cases = [("spencer_chase", 1), ("spencer_chase", 40), ("spencer_chase", 400), ("devany", 40)]
    with threadpool_limits(1):
        rows = [compare_likelihood(*case) for case in cases]
        header = ["Protocol", "Participants", "Plain NumPy, ms", "Trajecta, ms", "Ratio"]
        print_table("The likelihood of participants' choices", header, rows)
        time_fit(3)  # loads the kernels
        header = ["Participants", "Trials", "CPU seconds"]
        print_table("A whole fit, four methods", header, map(time_fit, (40, 400)))


def time_design():
    seconds = best_seconds(
        lambda: search_designs(AgentSettings(agents=100), DesignOptions()), 1, time.perf_counter
    )
    header = ["Structures", "Agents a structure", "Seconds, with confirmation"]
    print_table("Design search, every core", header, [["23,040", 100, seconds]])


if __name__ == "__main__":
    compare_all()
    compare_fitting()
    time_design()
