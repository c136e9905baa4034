"""Choosing the people on whom models are judged: a study's own, or another cohort's."""

from dataclasses import replace

import numpy as np

from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, prediction_points
from trajecta.errors import UserError, first_few
from trajecta.features.encoder import from_npz
from trajecta.inference.risk import RiskModel
from trajecta.metrics.disclosure import rarest_outcome
from trajecta.metrics.performance import Predictions
from trajecta.report.findings import Assessment
from trajecta.training.leaderboard import Leaderboard
from trajecta.training.overlap import PEOPLE, Fingerprints
from trajecta.training.study import Study, define_studies


def internal_assessment(study: Study, board: Leaderboard, smallest: int) -> Assessment:
    """On the test people or, if too few of them have an outcome, by cross-validation."""
    if rarest_outcome(replace(study.train, censorable=False))[0] < smallest:  # deaths included
        raise UserError(
            f"Task {study.name} has under {smallest} training people with one of its outcomes, so "
            "nothing about it could be shown. Lower report.smallest_group."
        )
    entries = board.entries
    bundles = {name: entry.bundle for name, entry in entries.items() if entry.bundle}
    known = study.name, study.task, study.cohort, board.champion, bundles
    folded = Predictions(study.train, {name: e.out_of_fold[0] for name, e in entries.items()})
    if rarest_outcome(study.test)[0] < smallest:
        return Assessment(*known, "cv", folded, folded, {"Training": study.train})
    tested = Predictions(study.test, {name: entry.test for name, entry in entries.items()})
    order = np.argsort(np.concatenate([study.train.rows, study.test.rows]))
    pooled = {
        name: np.concatenate([folded.by_model[name], tested.by_model[name]])[order]
        for name in entries
    }
    parts = {"Training": study.train, "Test": study.test}
    return Assessment(*known, "test", tested, Predictions(study.points, pooled), parts)


def external_assessment(model: RiskModel, cohort: Cohort, smallest: int) -> Assessment:
    """A frozen model at every visit of `cohort` at which its task's question arises."""
    manifest = model.bundle.manifest
    if not manifest.metrics:
        raise UserError(
            "This bundle is a candidate that has not been evaluated. Give a registered model, or "
            "a bundle from data/07_model_output."
        )
    model.screen(cohort.histories)
    task = Task.parse(manifest.contract["task"], "the bundle's task")
    points = prediction_points(cohort, task)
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
    name = manifest.contract["model"]
    judged = Predictions(points, {name: model.probabilities(cohort.histories, points.rows)})
    known = manifest.name, task, cohort, name, {name: model.bundle}
    return Assessment(*known, "external", judged, judged, {"Validation": points})


def require_unseen(model: RiskModel, cohort: Cohort, trained_on: Cohort | None) -> int:
    """Refuse a cohort that holds training people. Returns how many could not be looked up."""
    if trained_on:
        parameters = model.bundle.manifest.lineage["parameters"]
        (study,) = define_studies(trained_on, parameters["tasks"], parameters["split"])
        histories = trained_on.histories.with_measures(model.measures)
        prints = Fingerprints.fit(histories, study.train.person, sharp=True)
    else:
        prints = from_npz(Fingerprints, model.bundle.files[PEOPLE])
    overlap = prints.overlap(cohort.histories)
    if not overlap.found:
        return int((~overlap.checked).sum())
    known = cohort.histories.subjects[overlap.known]
    who = "Their records here are too short to say which."
    if len(known):
        who = f"It recognises {first_few(known.tolist())} by id, ages and values."
    raise UserError(
        f"The file holds people who were in the training set of {model.bundle.manifest.name}, "
        f"and would flatter it. {who} Remove the training people, or use another cohort."
    )
