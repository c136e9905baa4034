"""One model's out-of-fold predictions, and its bundle trained on all the training people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from trajecta.arrays import Floats, Ints
from trajecta.bundle.store import Bundle, Manifest, make_bundle
from trajecta.cohort.histories import Histories
from trajecta.cohort.points import Points
from trajecta.features.encoder import to_npz
from trajecta.features.preparation import Preparation
from trajecta.features.ranges import InputRanges
from trajecta.inference.explanation import CURVES, CohortCurves
from trajecta.inference.risk import batches
from trajecta.models.contract import Trained
from trajecta.parallel import run_jobs
from trajecta.training.export import export_model
from trajecta.training.overlap import PEOPLE, Fingerprints
from trajecta.training.recipes import Recipe, training_set
from trajecta.training.study import Study


@dataclass(frozen=True)
class Candidate:
    bundle: Bundle
    out_of_fold: Floats  # (repeats, training points, classes)


@dataclass(frozen=True)
class Trainer:
    """What a worker needs in order to train one recipe on any of a study's points."""

    recipe: Recipe
    histories: Histories
    use_diagnosis: bool
    seed: int

    def fit(self, points: Points) -> tuple[Trained, Preparation]:
        # With one thread, sums are rounded alike on every machine and in every worker.
        with threadpool_limits(1):
            training, preparation = training_set(self.histories, points, self.use_diagnosis)
            return self.recipe.fit(training, self.seed), preparation

    def fit_and_predict(self, points: Points, unseen: Ints) -> Floats:
        trained, preparation = self.fit(points)
        with threadpool_limits(1):
            parts = [
                trained.probabilities(trained.encoder.encode(preparation.apply(batch), rows))
                for batch, rows in batches(self.histories, unseen)
            ]
        return np.concatenate(parts)

    def fit_and_export(self, points: Points, unseen: Ints, manifest: Manifest) -> Bundle:
        trained, preparation = self.fit(points)
        own, _ = self.histories.around(points.rows)
        own = own.with_measures(preparation.measures)
        held = self.histories, unseen
        bundle = export_model(trained, preparation, InputRanges.fit(own), manifest, held)
        summaries = {
            CURVES: to_npz(CohortCurves.fit(own)),
            PEOPLE: to_npz(
                Fingerprints.fit(self.histories.with_measures(own.measures), points.person)
            ),
        }
        return make_bundle(bundle.manifest, {**bundle.files, **summaries})


def train_candidates(studies: Sequence[Study], recipe: Recipe) -> dict[str, Candidate]:
    """By task. Every fit of every study is one job, so that they share the workers."""
    finals: list[Callable[[], Any]] = []
    folds: list[Callable[[], Any]] = []
    for study in studies:
        train = study.train
        trainer = Trainer(recipe, study.cohort.histories, study.use_diagnosis, study.split.seed)
        unseen = study.test.rows if len(study.test) else train.rows
        finals.append(partial(trainer.fit_and_export, train, unseen, _manifest(study, recipe)))
        folds += [
            partial(trainer.fit_and_predict, train.take(~held), train.rows[held])
            for _, held in held_out(study)
        ]
    results = iter(run_jobs(call, finals + folds, recipe.name))
    bundles = [next(results) for _ in studies]

    candidates = {}
    for study, bundle in zip(studies, bundles, strict=True):
        out_of_fold = np.empty((*study.folds.shape, len(study.train.classes)))
        for repeat, held in held_out(study):
            out_of_fold[repeat, held] = next(results)
        candidates[study.name] = Candidate(bundle, out_of_fold)
    return candidates


def held_out(study: Study) -> list[tuple[int, Any]]:
    """For each fold of each repeat: the repeat, and a mask of the training points held out."""
    return [
        (repeat, folds == fold)
        for repeat, folds in enumerate(study.folds)
        for fold in np.unique(folds)
    ]


def _manifest(study: Study, recipe: Recipe) -> Manifest:
    cohort = study.cohort
    return Manifest(
        kind="risk",
        name=study.name,
        contract={
            "model": recipe.name,
            "task": study.task.model_dump(mode="json"),
            "classes": list(study.train.classes),
        },
        simulated=cohort.simulated,
        lineage={
            "study": cohort.study,
            "cohort": {
                key: value for key, value in cohort.provenance.items() if key != "parameters"
            },
            "parameters": study.parameters | {"models": {recipe.name: recipe.describe()}},
        },
    )
