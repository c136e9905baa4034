"""How often `monitor`, `recalibrate` and `plan` are right, on studies whose truth is known."""

import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np

from benchmarks.timing import print_table
from tests.monitoring.simulations import (
    Strangers,
    later_visits,
    new_people_verdict,
    trained,
    trial_powers,
    years_in_study,
)
from tests.training.known_studies import DESIGNS, LEAVING, known_study
from trajecta.errors import UserError
from trajecta.monitoring.slippage import SLIPPED

TRAINED_ON, COHORT = 1000, 500


def alarms(champions=25, cohorts=4):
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
        for ratio, later in later_visits(design, TRAINED_ON, 1500 + seed).items():
            found[f"the {TRAINED_ON} training people, after year 4", ratio].append(later.verdict)
    rows = [
        [case, f"{ratio:g}", len(own), f"{own.count(SLIPPED) / len(own):.1%}"]
        for (case, ratio), own in found.items()
    ]
    print_table("monitor", ["follow-up", "hazard ratio", "cohorts", "alarms"], rows)


def recalibration(champions=8):
    """The error of a site's own count of onsets shows how much is due to its sample."""
    families = ("ensemble", "hazards")
    bundles = [
        trained(known_study(LEAVING, TRAINED_ON, 2100 + seed)[0], families[seed % 2])
        for seed in range(champions)
    ]
    rows = []
    for people, shift, sites in ((800, 1, 40), (50, 0, 200)):
        design, errors, counts = replace(LEAVING, score_shift=shift), [], []
        strangers = Strangers.of(design, 60_000, 1999)
        for seed in range(sites):
            site = known_study(design, people, 7000 + seed)[0]
            counts.append(onsets_a_year(site))
            with suppress(UserError):  # a site with under 3 onsets keeps the original
                errors.append(strangers.errors(bundles[seed % champions], site))
        off, brier = np.moveaxis(errors, 0, -1)
        counted = np.array(counts) / onsets_a_year(strangers.cohort) - 1
        changes = np.quantile(brier[1] - brier[0], [0.5, 0.95, 1])
        found = {
            "its own onsets a year": (counted, "", ""),
            "original": (off[0], f"{brier[0].mean():.5f}", ""),
            "recalibrated": (off[1], f"{brier[1].mean():.5f}", changes.round(5).tolist()),
        }
        rows += [
            [
                f"{people} people, tests {shift} SD higher",
                name,
                f"{own.mean():+.1%}",
                f"{own.std(ddof=1):.1%}",
                f"{(np.abs(own) <= 0.1).sum()} of {len(own)}",
                *scores,
            ]
            for name, (own, *scores) in found.items()
        ]
    header = ["site", "", "off the truth by", "SD", "within 10%", "Brier", "its change"]
    print_table("recalibrate; changes are the median, 95th centile and worst", header, rows)


def onsets_a_year(cohort):
    """Diagnoses over the years until diagnosis or the last visit, with no model."""
    people = cohort.visits.assign(years=years_in_study(cohort), ill=cohort.stage > 0)
    before = people[people.groupby("subject")["ill"].cumsum() <= 1].groupby("subject").last()
    return before["ill"].sum() / before["years"].sum()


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
