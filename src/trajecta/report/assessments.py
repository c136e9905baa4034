"""Choosing the people on whom models are judged: a study's own, or another cohort's."""

from dataclasses import replace

import numpy as np

from trajecta.arrays import Floats, Mask
from trajecta.cohort.points import Points
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.metrics.disclosure import rarest_outcome
from trajecta.metrics.performance import Predictions
from trajecta.models.risk_curves.curves import as_classes
from trajecta.report.findings import Assessment
from trajecta.training.leaderboard import Leaderboard
from trajecta.training.study import Study, with_outcomes


def internal_assessment(study: Study, board: Leaderboard, smallest: int) -> Assessment:
    """On the test people or, if too few of them have an outcome, by cross-validation."""
    train = study.train
    if (
        min(len(np.unique(train.person[train.evidence == k])) for k in range(len(train.classes)))
        < smallest
    ):
        raise UserError(
            f"Task {study.name} has under {smallest} training people with one of its outcomes, so "
            "nothing about it could be shown. Lower report.smallest_group."
        )
    entries, in_training = board.entries, study.in_training
    bundles = {name: entry.bundle for name, entry in entries.items() if entry.bundle}
    pooled = {name: np.empty_like(study.scored.chances) for name in entries}
    for name, entry in entries.items():
        pooled[name][in_training], pooled[name][~in_training] = entry.out_of_fold[0], entry.test
    predictions, known = Predictions(study.scored, pooled), study.scored.weights > 0
    on_test = rarest_outcome(study.test)[0] >= smallest
    sides = {"Training": known & in_training} | ({"Test": known & ~in_training} if on_test else {})
    judged, over_time = sides["Test" if on_test else "Training"], {}
    if study.task.gives_risk:
        risks = entries[board.champion].over_time
        over_time = _over_time(study, study.years, board.champion, risks, judged)
    return Assessment(
        study.name,
        study.task,
        study.cohort,
        board.champion,
        bundles,
        basis="test" if on_test else "cv",
        at_risk=study.scored,
        judged=predictions.take(judged),
        everyone=predictions.take(known if on_test else judged),
        parts={name: study.scored.take(side) for name, side in sides.items()},
        over_time=over_time,
        has_deaths=_has_deaths(study),
    )


def external_assessment(model: RiskModel, cohort: Cohort, smallest: int) -> Assessment:
    """A frozen model at every visit of `cohort` at which its task's question arises.

    Unseen outcomes are filled in from that cohort alone, so the model never grades itself.
    """
    manifest, histories = model.bundle.manifest, cohort.histories
    if not manifest.metrics:
        raise UserError(
            "This bundle is a candidate that has not been evaluated. Give a registered model, or "
            "a bundle from data/07_model_output."
        )
    model.screen(histories, histories.latest)
    study = with_outcomes(cohort, model)
    task, points = study.task, study.points
    if not len(points):
        raise UserError(
            f"Nobody in the file is at risk for {manifest.name}. Validation needs each visit's "
            "diagnosis; `trajecta check` shows what was read."
        )
    if rarest_outcome(points)[0] < smallest:
        raise UserError(
            f"Validation needs {smallest} people with each outcome ({', '.join(points.classes)}) "
            f"at {task.horizon_years:g} years, and the file has {rarest_outcome(points)[0]} with "
            "the rarest. Add people or follow-up, or lower --smallest-group."
        )
    name, known, over_time = manifest.contract["model"], study.scored.weights > 0, {}
    probabilities = model.probabilities(histories, points.rows)
    judged = Predictions(study.scored, {name: probabilities}).take(known)
    if model.has_curves:
        years = study.years[study.years <= model.edges[-1]]
        risks = model.risks(histories, points.rows, years)
        over_time = _over_time(study, years, name, risks, known)
    return Assessment(
        manifest.name,
        task,
        cohort,
        name,
        {name: model.bundle},
        basis="external",
        at_risk=study.scored,
        judged=judged,
        everyone=judged,
        parts={"Validation": judged.points},
        over_time=over_time,
        has_deaths=_has_deaths(study),
    )


def _over_time(
    study: Study, years: Floats, model: str, risks: Floats, judged: Mask
) -> dict[float, Predictions]:
    """`risks` is (the study's points, years). All years are filled in at once."""
    points, completion = study.points.take(judged), study.unseen_completion
    assert completion
    assert points.outcomes
    chances, weights = completion.take(judged).chances(years)
    found = {}
    for year, converted, risk in zip(years.tolist(), chances.T, risks[judged].T, strict=True):
        then = Points.followed(points.rows, points.person, points.outcomes, year)
        then = replace(then, chances=as_classes(converted), weights=weights)
        found[year] = Predictions(then, {model: as_classes(risk)})
    return found


def _has_deaths(study: Study) -> bool:
    return bool(study.points.outcomes and study.points.outcomes.died.any())
