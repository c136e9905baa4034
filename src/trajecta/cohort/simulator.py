"""A seeded cohort of made-up people, shaped like ADNI.

Each person has a hidden disease severity that rises at their own rate. Diagnoses, scores and brain
regions are separate noisy views of it, so no model can predict the diagnoses perfectly.
The frail leave first, and a register reports every death until the study closes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from pydantic import Field

from trajecta.arrays import Array, Floats, Ints
from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.cohort.histories import STAGES, accumulate
from trajecta.cohort.simulated_measures import SCORES, regions
from trajecta.cohort.table import Cohort, FlowStep
from trajecta.options import Options

VISIT_YEARS = np.array([0, 0.5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10])
TRUTH_YEARS = np.arange(11, 21)  # the hidden course goes on after the last visit
CAUSAL_SNPS = 20
SITES = 12


class SimulatorSettings(Options):
    people: int = Field(default=1600, ge=2, le=2_000_000)
    seed: int = Field(default=0, ge=0)
    snps: int = Field(default=1223, ge=0, le=10_000)
    scanner_offset: float = Field(
        default=0.02, gt=-1, description="Relative shift of regions at 3T"
    )


@dataclass(frozen=True)
class _Course:
    """The visits that took place, as (visits,) arrays, and each person's life, as (people,)."""

    severity: Floats
    person: Ints
    years: Floats
    age: Floats
    stage: Ints  # as a clinician would judge it
    offsets: Ints
    onset_ages: Floats  # (people, 2) first at MCI and at dementia; NaN if not while alive
    death_age: Floats  # NaN if they outlive the simulation
    closing_age: Floats  # when the study, and its register, ends for them


def simulate_cohort(settings: SimulatorSettings) -> Cohort:
    return simulate_with_truth(settings)[0]


def simulate_with_truth(settings: SimulatorSettings) -> tuple[Cohort, pd.DataFrame]:
    """The cohort, and what no study sees: each person's true `mci_age`, `dementia_age` and
    `death_age`, for 20 years from their first visit. An onset is empty if death came first."""
    genes, life, tests, scans = np.random.default_rng(settings.seed).spawn(4)
    people = settings.people
    genotypes, polygenic = _genotypes(people, settings.snps, genes)
    male = life.random(people) < 0.55
    education = np.clip(np.round(life.normal(16, 2.8, people)), 6, 20)
    apoe4 = life.binomial(2, 0.27, people).astype(np.float64)
    course = _course(0.6 * (apoe4 - 0.54) / 0.63 + 0.5 * polygenic, life)
    person, has_died = course.person, course.death_age <= course.closing_age

    # A third of the people are always scanned at 3T, a third never, and the rest move to it.
    upgraded = course.years >= scans.uniform(-4, 8, people)[person]
    ids = [f"SIM-{settings.seed}-{number:07d}" for number in range(1, people + 1)]
    sites = [f"simulated site {number:02d}" for number in range(1, SITES + 1)]
    columns: dict[str, Any] = {
        "subject": _labelled(person, ids),
        "age": course.age,
        "diagnosis": _labelled(_diagnoses(course, life), list(STAGES)),
        "sex": _labelled(male[person], ["F", "M"]),
        "education": education[person],
        "apoe4": np.where(life.random(people) < 0.03, np.nan, apoe4)[person],
        "site": _labelled(life.integers(SITES, size=people)[person], sites),
        "scanner": _labelled(upgraded, ["1.5T", "3T"]),
        "death_age": np.where(has_died, course.death_age, np.nan)[person],
        "alive_age": np.where(has_died, np.nan, course.closing_age)[person],
        **_scores(course, education, tests),
        **_brains(course, male, np.log1p(settings.scanner_offset) * upgraded, scans),
    }
    cohort = Cohort(
        pd.DataFrame(columns, copy=False),
        study="simulated",
        simulated=True,
        genotypes=genotypes,
        flow=(FlowStep("simulated", people, len(person)),),
    )
    truth = dict(zip(("mci_age", "dementia_age"), course.onset_ages.T, strict=True))
    return cohort, pd.DataFrame({"subject": ids, **truth, "death_age": course.death_age})


def _labelled(codes: Array, labels: list[str]) -> Any:
    return pd.Categorical.from_codes(codes.astype(np.int32), pd.Index(labels))


def _genotypes(people: int, snps: int, rng: Generator) -> tuple[Genotypes | None, Floats]:
    """Allele counts, and the standardised risk that the first few SNPs carry."""
    if not snps:
        return None, rng.standard_normal(people)
    # Frequencies and effects do not depend on the seed: every cohort samples one population.
    frequency = 0.05 + 0.45 * (np.arange(snps) * 0.618 % 1)
    counts = np.empty((people, snps), dtype=np.int8)
    polygenic = np.empty(people)
    causal = frequency[:CAUSAL_SNPS]
    for start in range(0, people, 4096):
        block = counts[start : start + 4096]
        draws = rng.random(block.shape, dtype=np.float32)
        block[:] = draws < frequency * (2 - frequency)
        block += draws < frequency**2
        standardised = (block[:, :CAUSAL_SNPS] - 2 * causal) / np.sqrt(2 * causal * (1 - causal))
        polygenic[start : start + 4096] = standardised.sum(axis=1) / np.sqrt(len(causal))
        block[rng.integers(100, size=block.shape, dtype=np.uint8) == 0] = MISSING
    counts[rng.random(people) < 0.1] = MISSING
    return Genotypes(tuple(f"sim{number}_A" for number in range(1, snps + 1)), counts), polygenic


def _course(genetic_risk: Floats, rng: Generator) -> _Course:
    people, planned = len(genetic_risk), np.append(VISIT_YEARS, TRUTH_YEARS)
    grid = (people, len(planned))
    entry_age = np.clip(rng.normal(73.5, 7, people), 55, 91)
    burden = 0.4 * genetic_risk + 0.015 * (entry_age - 73.5) + rng.normal(0, 0.94, people)
    rate = 0.085 * np.exp(0.45 * genetic_risk + 0.3 * burden + rng.normal(0, 0.75, people))
    years = planned + np.clip(rng.normal(0, 0.08, grid), -0.2, 0.2) * (planned > 0)
    gaps = np.diff(years, prepend=0)
    wander = np.cumsum(rng.normal(0, 0.05, grid) * np.sqrt(gaps), axis=1)
    progress = np.minimum(rate, 0.8)[:, None] * years * (1 + 0.04 * years)
    severity = np.clip(1.3 + 0.75 * burden[:, None] + progress + wander, -0.5, 4.5)
    apparent = severity + rng.normal(0, 0.2, (people, 1)) + rng.normal(0, 0.07, grid)
    age = entry_age[:, None] + years

    hazard = 0.006 * np.exp(0.09 * (age - 75) + 0.5 * severity)
    death_age = _first_reached(np.cumsum(hazard * gaps, axis=1), rng.exponential(size=people), age)
    onset_ages = np.column_stack(
        [_first_reached(apparent, np.full(people, k), age) for k in (1, 2)]
    )
    onset_ages[onset_ages >= death_age[:, None]] = np.nan
    # People leave after a visit, and sooner if it found dementia.
    leaving = 0.10 + 0.25 * (np.roll(apparent, 1, axis=1) > 2.2)
    left = np.logical_or.accumulate(rng.random(grid) < 1 - np.exp(-leaving * gaps), axis=1)
    closing = np.minimum(rng.uniform(1.5, 13, people), VISIT_YEARS[-1] + 0.5)
    skipped = (rng.random(grid) < 0.08) & (planned > 0)
    seen = ~((age >= death_age[:, None] - 0.001) | left | skipped | (years > closing[:, None]))
    seen[:, 0] = True
    return _Course(
        severity=severity[seen],
        person=np.nonzero(seen)[0],
        years=years[seen],
        age=np.round(age[seen], 3),
        stage=np.digitize(apparent[seen], [1, 2]),
        offsets=np.concatenate([[0], np.cumsum(seen.sum(axis=1))]),
        onset_ages=np.round(onset_ages, 3),
        death_age=np.round(death_age + 0.001, 3),
        closing_age=np.round(entry_age + closing, 3),
    )


def _first_reached(course: Floats, level: Floats, age: Floats) -> Floats:
    """(people,) the age at which a course, straight between its points, first reaches `level`."""
    reached = course >= level[:, None]
    after = np.arange(len(age)), reached.argmax(axis=1)
    before = after[0], np.maximum(after[1] - 1, 0)
    rise = np.maximum(course[after] - course[before], 1e-12)
    overshoot = (course[after] - level) / rise * (age[after] - age[before])
    return np.where(reached.any(axis=1), age[after] - overshoot, np.nan)


def _noise(course: _Course, between_sd: float, visit_sd: float, rng: Generator) -> Floats:
    lasting = between_sd * rng.standard_normal(len(course.death_age), dtype=np.float32)
    passing = visit_sd * rng.standard_normal(len(course.person), dtype=np.float32)
    noise: Floats = lasting[course.person] + passing
    return noise


def _diagnoses(course: _Course, rng: Generator) -> Ints:
    """Indexes into STAGES, or -1. Noise makes some people revert, though seldom from dementia."""
    stage = course.stage.copy()
    had_dementia = accumulate(np.maximum, stage, course.offsets) == 2
    stage[had_dementia & (rng.random(len(stage)) < 0.85)] = 2
    stage[(rng.random(len(stage)) < 0.02) & (course.years > 0)] = -1
    return stage


def _scores(course: _Course, education: Floats, rng: Generator) -> dict[str, Floats]:
    reserve = 0.02 * (education[course.person] - 16)
    impairment = np.maximum(course.severity - reserve + _noise(course, 0.2, 0.08, rng), 0)
    columns = {}
    for name, score in SCORES.items():
        level = score.healthy + score.linear * impairment + score.quadratic * impairment**2
        level += _noise(course, score.between_sd, score.visit_sd, rng)
        level = np.clip(np.round(level / score.step) * score.step, score.lowest, score.highest)
        level[rng.random(len(level)) < score.missing] = np.nan
        columns[name] = (level + 0.0).astype(np.float32)  # adding zero turns -0 into 0
    return columns


def _brains(course: _Course, male: Array, shift: Floats, rng: Generator) -> dict[str, Floats]:
    head = (rng.normal(0, 0.08, len(male)) + 0.12 * (male - 0.55))[course.person]
    head = head.astype(np.float32)
    unscanned = np.where(rng.random(len(head)) < 0.08, np.nan, 0).astype(np.float32)
    atrophy = (course.severity - 0.3 + _noise(course, 0.45, 0, rng)).astype(np.float32)
    ageing = (course.age - 73).astype(np.float32)
    whole_scan = (_noise(course, 0.02, 0.008, rng) + shift + unscanned).astype(np.float32)
    columns: dict[str, Floats] = {
        "icv": np.round(1.53e6 * np.exp(head + _noise(course, 0, 0.004, rng) + unscanned))
    }
    for sides in regions():
        region = sides[0]
        level = whole_scan + region.yearly * ageing + region.disease * atrophy
        level += region.is_volume * head + _noise(course, 0.85 * region.between_sd, 0, rng)
        for side in sides:
            own = _noise(course, 0.5 * region.between_sd, region.visit_sd, rng)
            size = region.typical * np.exp(level + own)
            columns[side.name] = np.round(size, 0 if region.is_volume else 3)
    columns["hippocampus"] = columns["left_hippocampus"] + columns["right_hippocampus"]
    columns["ventricles"] = columns["left_lateral_ventricle"] + columns["right_lateral_ventricle"]
    columns["entorhinal"] = columns["lh_entorhinal_volume"] + columns["rh_entorhinal_volume"]
    return columns
