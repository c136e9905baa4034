"""What a bundle keeps of its cross-validation, for `monitor` and `plan`: figures of groups only."""

from dataclasses import asdict, dataclass

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.bundle.store import Bundle
from trajecta.cohort.tasks import Task, visits_before_onset
from trajecta.errors import UserError
from trajecta.features.encoder import to_npz
from trajecta.metrics.follow_up import Accuracy, accuracy, follow
from trajecta.metrics.resampling import sample_people, seen_share
from trajecta.models.risk_curves.curves import DEATH_ILL, at_horizon
from trajecta.training.study import Study

BASELINE, RATES = "held-out-accuracy.npz", "held-out-rates.npz"
MAX_PEOPLE = 100_000
MIN_STEP_PEOPLE = 20
THRESHOLDS = np.r_[0.1, 0.2, 0.5, 1, 2, 3, 5, 7.5, 10:30:5, 30:100:10] / 100


@dataclass(frozen=True)
class Baseline(Accuracy):
    """Cross-validated accuracy, which later follow-up is compared with."""

    min_years: float  # for which each prediction was followed


@dataclass(frozen=True)
class EventRates:
    """Among people whose risk at their first visit at risk reached each threshold."""

    thresholds: Floats  # (steps,) rising from 0
    people: Ints  # (steps,) from each threshold up to the next
    mean_risk: Floats  # (steps,) likewise
    death_ill: Floats  # (steps,) likewise, the mean hazard of dying after onset
    times: Floats  # (times,) years
    rates: Floats  # (steps, times) the share converted by then, from each threshold upward
    errors: Floats  # their standard errors


def held_out_files(study: Study, hazards: Floats, edges: Floats) -> dict[str, bytes]:
    """From each training point's `hazards`, between `edges`, by a model that had not seen it."""
    sample = sample_people(study.train, MAX_PEOPLE)
    points, hazards, starts = study.train.take(sample), hazards[sample], edges[:-1]
    assert points.outcomes
    assert study.unseen_completion
    assert study.edges is not None

    visits, _ = visits_before_onset(study.cohort, study.task, ~study.is_test_person)
    stages = study.cohort.stage[visits.rows[~study.is_test_person[visits.person]]]
    # Where people pass through a stage at which nothing is predicted, the next assessment would
    # seldom show an onset.
    skips_a_stage = (stages > study.task.stage_indexes(study.cohort.stages)[0]).any()
    min_years = points.horizon if skips_a_stage else 0.0
    seen = accuracy(follow(visits, points, hazards, starts, min_years))

    assessed = np.flatnonzero(points.outcomes.assessed)
    first = assessed[np.unique(points.person[assessed], return_index=True)[1]]
    end = min(edges[-1], study.edges[-1])
    times = np.union1d(np.arange(0.5, end, 0.5), [points.horizon, end])
    completion = study.unseen_completion.take(np.flatnonzero(study.in_training)[sample[first]])
    risk = at_horizon(hazards[first], starts, points.horizon)[:, 1]
    death_ill = completion.hazards[completion.owner, DEATH_ILL, 0]
    return {
        BASELINE: to_npz(Baseline(**asdict(seen), min_years=min_years)),
        RATES: to_npz(_event_rates(risk, death_ill, completion.chances(times)[0], times)),
    }


def require_curves(bundle: Bundle, command: str) -> Task:
    """The bundle's task, or an error that says why `command` cannot use the bundle."""
    manifest, name = bundle.manifest, bundle.manifest.ref
    task = manifest.kind == "risk" and Task.parse(manifest.contract["task"], "the bundle's task")
    if not (task and task.gives_risk):
        raise UserError(
            f"{name} gives no risk over time. `{command}` needs a prospective conversion task."
        )
    if BASELINE not in bundle.files:
        raise UserError(
            f"{name} is a bundle of format {manifest.format_version}, without the risk curves that "
            f"`{command}` needs. Train it again with `trajecta run`."
        )
    return task


def _event_rates(risk: Floats, death_ill: Floats, chances: Floats, times: Floats) -> EventRates:
    thresholds = [0.0]
    for threshold in THRESHOLDS:
        above = (risk >= threshold).sum()
        if min(above, (risk >= thresholds[-1]).sum() - above) >= MIN_STEP_PEOPLE:
            thresholds.append(threshold)
    step = np.searchsorted(thresholds, risk, side="right") - 1
    people = np.bincount(step)
    groups = [chances[risk >= threshold].T for threshold in thresholds]
    errors = [
        [own.std() / np.sqrt(len(own)) / seen_share(own, np.ones(len(own))) for own in group]
        for group in groups
    ]
    rates = np.array([group.mean(axis=1) for group in groups])
    risk, death_ill = (np.bincount(step, own) / people for own in (risk, death_ill))
    return EventRates(np.array(thresholds), people, risk, death_ill, times, rates, np.array(errors))
