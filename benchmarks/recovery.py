"""Whether `equivalence fit` gives back the parameters and the method that made the trials.

python -m benchmarks.recovery [STUDIES]

Each study is 40 new agents, on Spencer and Chase unless its group names another protocol. All four
methods are fitted, and the estimates are those of the winner, as the command gives them.
"""

import sys
from collections import Counter

import numpy as np

from benchmarks.timing import fresh_seed, print_table
from tests.memory.equivalence.test_fit import RETEST
from trajecta.memory.equivalence import AgentSettings
from trajecta.memory.equivalence.fitting import MAX_AIC_GAP, compare_methods
from trajecta.memory.equivalence.parameters import agent_parameters
from trajecta.memory.equivalence.recording import simulate_responses
from trajecta.memory.equivalence.settings import METHODS

GROUPS = {
    "The defaults, all alike": {},
    "Agents that differ": {
        "beta_h": 0.2,
        "beta_t": 3.0,
        "k": 0.7,
        "alpha": 0.3,
        "spread": {"beta_h": 0.3, "gamma": 0.03, "beta_t": 0.3},
    },
    "A delayed retest, with forgetting that differs": {
        "protocol": RETEST,
        "beta_h": 0.14,
        "gamma": 0.002,
        "spread": {"beta_h": 0.3, "gamma": 0.1},
        "max_blocks": 30,
    },
}
STUDIES_WITH_PARTICIPANTS = 25  # their profile intervals take longer than the group's fit


def fitted(parameters, studies, seed):
    for study in range(studies):
        settings = AgentSettings(agents=40, seed=seed + study, **parameters)
        yield settings, compare_methods(simulate_responses(settings), METHODS, {})


def covers(each, truth):
    return each["low"] <= truth <= each["high"]


def recovery(name, studies, seed):
    errors, covered, own = {}, {}, {}
    for study, (settings, (best, *_)) in enumerate(fitted(GROUPS[name], studies, seed)):
        for parameter, each in best.parameters.items():
            truth = getattr(settings, parameter)
            errors.setdefault(parameter, []).append(abs(each["estimate"] / truth - 1))
            covered.setdefault(parameter, []).append(covers(each, truth))
        truths = agent_parameters(settings)._asdict()
        for at, person in enumerate(
            best.participants() if study < STUDIES_WITH_PARTICIPANTS else []
        ):
            for parameter in truths.keys() & person.keys():
                own.setdefault(parameter, []).append(
                    covers(person[parameter], truths[parameter][at])
                )
    for parameter, error in errors.items():
        shares = np.median(error), np.max(error), np.mean(covered[parameter])
        people = f"{np.mean(own[parameter]):.1%}" if parameter in own else "-"
        yield name, parameter, len(error), *(f"{share:.1%}" for share in shares), people


def method_recovery(method, studies, seed):
    counts = Counter()
    for _, ranked in fitted({"method": method}, studies, seed):
        gaps = {fit.likelihood.settings.method: fit.aic - ranked[0].aic for fit in ranked}
        counts["wins"] += gaps[method] == 0
        counts["alone"] += gaps[method] == 0 and sorted(gaps.values())[1] > MAX_AIC_GAP
        counts["out"] += gaps[method] > MAX_AIC_GAP
        counts["rough"] += not all(fit.first_estimates.converged for fit in ranked)
    return method, studies, *(counts[key] for key in ("wins", "alone", "out", "rough"))


if __name__ == "__main__":
    studies, seed = int(sys.argv[1]) if sys.argv[1:] else 200, fresh_seed()
    header = ["Group", "Parameter", "Studies", "Median error", "Largest error"]
    header += ["Group's interval covers", "Participants' intervals cover"]
    rows = (row for name in GROUPS for row in recovery(name, studies, seed))
    print_table(f"Parameters recovered, from seed {seed}", header, rows)
    header = ["Generating method", "Studies", "Wins", "Rules out the rest", "Is ruled out"]
    rows = (method_recovery(method, studies // 5, seed) for method in METHODS)
    print_table("Methods recovered", [*header, "A fit did not converge"], rows)
