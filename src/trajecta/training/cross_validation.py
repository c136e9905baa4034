"""One model's out-of-fold predictions, and its bundle trained on all the training people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.bundle.store import Bundle, Manifest
from trajecta.cohort.histories import Histories
from trajecta.cohort.points import Points
from trajecta.inference.batches import batches
from trajecta.models.contract import Trained
from trajecta.parallel import run_jobs
from trajecta.threads import one_thread
from trajecta.training.calibration import Candidate, calibrated
from trajecta.training.export import export_model, native_outputs
from trajecta.training.failures import Failure, attempt
from trajecta.training.folds import Fold
from trajecta.training.recipes import Recipe
from trajecta.training.study import Study


@dataclass(frozen=True)
class Trainer:
    """What a worker needs in order to train one recipe on one fold's points."""

    recipe: Recipe
    histories: Histories
    fold: Fold
    points: Points
    edges: Floats | None
    seed: int

    def fit(self) -> Trained:
        with one_thread():
            training = self.fold.training_set(self.histories, self.points, self.edges)
            return self.recipe.fit(training, self.seed)

    def fit_and_predict(self, unseen: Ints) -> Floats:
        """Scores, (unseen, classes), or the hazards of a family that gives its own."""
        trained = self.fit()
        preparation = self.fold.preparation.restricted_to(set(trained.encoder.measures))
        with one_thread():
            parts = [
                native_outputs(trained, trained.encoder.encode(preparation.apply(batch), rows))
                for batch, rows in batches(self.histories, unseen)
            ]
        return np.concatenate(parts)

    def fit_and_export(self, unseen: Ints, manifest: Manifest) -> Bundle:
        seen = self.histories, self.points.rows
        return export_model(self.fit(), self.fold.preparation, manifest, seen, unseen)


def train_candidates(studies: Sequence[Study], recipe: Recipe) -> dict[str, Candidate | Failure]:
    """By task. Every fit of every study is one job, so that they share the workers."""
    finals: list[Callable[[], Any]] = []
    folds: list[Callable[[], Any]] = []
    for study in studies:
        which, rows = np.flatnonzero(study.in_training), study.points.rows
        unseen = rows[~study.in_training] if len(which) < len(rows) else rows
        final = trainer_for(study, recipe, study.fitted[-1], which)
        finals.append(partial(final.fit_and_export, unseen, _manifest(study, recipe)))
        folds += [
            partial(
                trainer_for(study, recipe, fold, which[~held]).fit_and_predict, rows[which[held]]
            )
            for (_, held), fold in zip(study.held_out, study.fitted, strict=False)
        ]
    results = iter(run_jobs(attempt, finals + folds, recipe.name))
    bundles = [next(results) for _ in studies]

    candidates: dict[str, Candidate | Failure] = {}
    for study, bundle in zip(studies, bundles, strict=True):
        parts: list[Any] = [bundle, *(next(results) for _ in study.held_out)]
        failure = next((part for part in parts if isinstance(part, Failure)), None)
        candidates[study.name] = failure or attempt(partial(_candidate, study, *parts))
    return candidates


def trainer_for(study: Study, recipe: Recipe, fold: Fold, which: Ints) -> Trainer:
    """For the study's points at `which`, which must be among those that `fold` was fitted on."""
    points = study.labelled_by(fold, which)
    return Trainer(recipe, study.cohort.histories, fold, points, study.edges, study.split.seed)


def _candidate(study: Study, bundle: Bundle, *by_fold: Floats) -> Candidate:
    outputs = np.empty((*study.folds.shape, *by_fold[0].shape[1:]))
    for (repeat, held), part in zip(study.held_out, by_fold, strict=True):
        outputs[repeat, held] = part
    if not np.isfinite(outputs).all():
        raise ValueError("some predictions are not numbers")
    return calibrated(study, bundle, outputs)


def _manifest(study: Study, recipe: Recipe) -> Manifest:
    cohort, outcomes, edges = study.cohort, study.points.outcomes, study.edges
    kinds = {name: cohort.visits[name].dtype.kind for name in cohort.covariates}
    contract = {
        "model": recipe.name,
        "description": recipe.description,
        "task": study.task.model_dump(mode="json"),
        "classes": list(study.points.classes),
        "stages": list(cohort.stages),
        "event_stage": cohort.stages[cohort.event_index],
        "study_covariates": {n: "number" if k == "f" else "category" for n, k in kinds.items()},
    }
    if outcomes and edges is not None:
        has_deaths = bool(outcomes.died[study.in_training].any())
        contract["curves"] = {"edges": edges.tolist(), "death": has_deaths}
    return Manifest(
        kind="risk",
        name=study.name,
        contract=contract,
        simulated=cohort.simulated,
        lineage={
            "study": cohort.study,
            "trained_on": {
                "people": len(np.unique(study.train.person)),
                "visits": len(study.train),
            },
            "cohort": {
                key: value for key, value in cohort.provenance.items() if key != "parameters"
            },
            "parameters": study.parameters | {"models": {recipe.name: recipe.describe()}},
        },
    )
