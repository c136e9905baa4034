"""How often `monitor`, `recalibrate` and `plan` are right, on studies whose truth is known."""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.timing import print_table
from tests.monitoring.simulations import (
    later_visits_verdict,
    new_people_verdict,
    recalibration_errors,
    trained,
    trial_powers,
)
from tests.training.known_studies import DESIGNS, LEAVING, known_study
from trajecta.monitoring.slippage import SLIPPED

TRAINED_ON, COHORT = 1000, 500


def alarms(champions=30, cohorts=4):
    """Each champion has its own training cohort, so that its own error is allowed for."""
    found = defaultdict(list)
    for seed in range(champions):
        design = list(DESIGNS.values())[seed % len(DESIGNS)]
        bundle = trained(known_study(design, TRAINED_ON, 500 + seed)[0])
        for years in (10, 4):
            for ratio in (1, 1.5):
                later = replace(design, years=years, hazard_ratio=ratio)
                for number in range(cohorts * (2 if ratio == 1 else 1)):
                    own = [500 + seed, years, int(ratio * 10), number]
                    verdict = new_people_verdict(bundle, later, COHORT, own)
                    found[f"{COHORT} new people, up to {years} years", ratio].append(verdict)
    for seed in range(2 * champions):
        design = list(DESIGNS.values())[seed % len(DESIGNS)]
        for ratio, verdict in later_visits_verdict(design, TRAINED_ON, 1500 + seed).items():
            found[f"the {TRAINED_ON} training people, after year 4", ratio].append(verdict)
    rows = [
        [case, f"{ratio:g}", len(own), f"{own.count(SLIPPED) / len(own):.1%}"]
        for (case, ratio), own in found.items()
    ]
    print_table("monitor", ["follow-up", "hazard ratio", "cohorts", "alarms"], rows)


def recalibration(sites=20):
    rows = []
    for people, shift in ((800, 1), (50, 0)):
        design, errors = replace(LEAVING, score_shift=shift), []
        strangers = known_study(design, 10_000, 1999)
        for seed in range(sites):
            if seed % 4 == 0:
                family = "hazards" if seed % 8 else "ensemble"
                bundle = trained(known_study(LEAVING, TRAINED_ON, 2000 + seed)[0], family)
            site = known_study(design, people, 3000 + seed)[0]
            errors.append(recalibration_errors(bundle, site, *strangers))
        off, brier = np.moveaxis(errors, 0, -1)
        rows += [
            [
                f"{people} people, tests {shift} SD higher",
                name,
                f"{off[k].mean():+.1%}",
                f"{np.abs(off[k]).mean():.1%}",
                f"{(np.abs(off[k]) <= 0.1).sum()} of {sites}",
                f"{brier[k].mean():.4f}",
                f"{(brier[k] - brier[0]).max():+.4f}",
            ]
            for k, name in enumerate(("before", "after"))
        ]
    header = ["site", "", "mean risk off by", "absolute", "within 10%", "Brier", "worst change"]
    print_table("recalibrate", header, rows)


def trials(champions=5, people=3000):
    bundles = [trained(known_study(LEAVING, people, 4000 + seed)[0]) for seed in range(champions)]
    rows = []
    for years, effect, power in ((3, 0.3, 0.8), (4, 0.4, 0.9)):
        powers = trial_powers(bundles, LEAVING, years, effect, power, pool=30_000, trials=1000)
        rows += [
            [
                years,
                effect,
                power,
                threshold,
                f"{np.mean(own):.1%}",
                f"{min(own):.1%}",
                f"{max(own):.1%}",
            ]
            for threshold, own in powers.items()
        ]
    header = ["years", "effect", "stated", "threshold", "power reached", "lowest", "highest"]
    print_table(f"plan, by {champions} models of {people} people each", header, rows)


if __name__ == "__main__":
    for part in (alarms, recalibration, trials):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
