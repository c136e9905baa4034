"""Running a protocol on a cohort."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from trajecta.arrays import Array, Floats
from trajecta.cohort.histories import Histories, stage_indicators
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.points import UNLABELLED, Points
from trajecta.cohort.splits import is_test_person, person_folds
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task, prediction_points, require_enough
from trajecta.errors import UserError
from trajecta.features.preparation import HEAD_SIZE
from trajecta.metrics.scores import Scores, mean_scores, score_predictions
from trajecta.papers.definition import Protocol, Row, Size
from trajecta.parallel import run_jobs
from trajecta.training.cross_validation import Trainer
from trajecta.training.folds import fit_fold
from trajecta.training.recipes import Recipe


@dataclass(frozen=True)
class Split:
    fraction: float
    seed: int
    is_fold: bool  # of the training people; otherwise `unseen` are the test people
    seen: Points
    unseen: Points


def run_protocol(protocol: Protocol, cohort: Cohort, reduced: bool) -> dict[str, Any]:
    size = protocol.reduced if reduced else protocol.full
    if protocol.needs_genotypes and not cohort.genotypes:
        raise UserError("This protocol compares models with and without SNPs. Add --genotypes.")
    if protocol.min_visits > 1:
        lengths = np.diff(cohort.offsets)
        kept = cohort.visits[np.repeat(lengths >= protocol.min_visits, lengths)]
        cohort = replace(cohort, visits=kept.reset_index(drop=True), genotypes=None)
    inputs = {
        row.measures: cohort.histories.with_measures(_measures(row, cohort))
        for row in protocol.rows
    }

    lines = []
    for name, task in protocol.tasks.items():
        points = _one_row_a_person(cohort, task, size)
        splits = list(_splits(name, points, cohort.histories.subjects, size))
        results: dict[str, list[dict[str | None, Scores]]] = {}
        for row in protocol.rows:
            key = f"{row.model} {row.measures}"  # rows that differ only in their vote share fits
            if key not in results:
                recipe = protocol.recipe(row, reduced)
                unread = stage_indicators(cohort.stages)
                jobs = [(recipe, inputs[row.measures], unread, split, row) for split in splits]
                results[key] = run_jobs(_fit_and_score, jobs, f"{name}: {row.label}")
            scores = [result[row.vote] for result in results[key]]
            lines += [
                {"task": name, "model": row.label, "people": len(points), "training_fraction": part}
                | {"measured": _averaged(splits, scores, part)}
                | {
                    "published": row.published.get(name, {})
                    if part == size.training_fractions[-1]
                    else {}
                }
                for part in size.training_fractions
            ]
    return {
        "title": protocol.title,
        "simulated": cohort.simulated,
        "reduced": reduced,
        "statement": _statement(cohort.simulated, reduced),
        "departures": list(protocol.departures),
        "rows": lines,
    }


def _measures(row: Row, cohort: Cohort) -> tuple[str, ...]:
    if row.measures == "all":
        return cohort.measures
    wanted = (
        tuple(filter(is_imaging, cohort.measures)) if row.measures == "imaging" else row.measures
    )
    absent = [name for name in wanted if name not in cohort.measures]
    if absent or not wanted:
        raise UserError(
            f"This protocol needs {', '.join(absent) or 'imaging'}, which the file lacks."
        )
    return tuple(name for name in cohort.measures if name in (*wanted, HEAD_SIZE))


def _one_row_a_person(cohort: Cohort, task: Task, size: Size) -> Points:
    """Each person's last visit with a known outcome."""
    points = prediction_points(cohort, task)
    points = points.take(points.label != UNLABELLED).last_of_each_person()
    return points.take(np.sort(np.random.default_rng(0).permutation(len(points))[: size.people]))


def _splits(name: str, points: Points, subjects: Array, size: Size) -> Iterator[Split]:
    for fraction in size.training_fractions:
        for run in range(size.runs):
            is_test = is_test_person(subjects[points.person], 1 - fraction, f"protocol {run}")
            train = points.take(~is_test)
            require_enough(name, train)
            yield Split(fraction, run, False, train, points.take(is_test))
        if size.folds:
            folds = person_folds(train.person, train.label, size.folds, seed=0)
            for fold in np.unique(folds):
                yield Split(fraction, 0, True, train.take(folds != fold), train.take(folds == fold))


def _fit_and_score(
    job: tuple[Recipe, Histories, tuple[str, ...], Split, Row],
) -> dict[str | None, Scores]:
    """By vote, since one trained grid of networks serves both."""
    recipe, everyone, unread, split, row = job
    seen = _with_hidden_labels(split) if row.sees_test_people else split.seen
    fold = fit_fold(everyone, seen, unread)
    trained = Trainer(recipe, everyone, fold, seen, None, split.seed).fit()
    histories, rows = everyone.around(split.unseen.rows)
    inputs = trained.encoder.encode(fold.preparation.apply(histories), rows)
    voters: dict[str | None, Any] = {None: trained}
    if hasattr(trained, "voting"):
        voters = {vote: trained.voting(vote) for vote in ("soft", "hard")}
    return {
        vote: _figures(voter.probabilities(inputs), split.unseen) for vote, voter in voters.items()
    }


def _with_hidden_labels(split: Split) -> Points:
    seen, unseen = split.seen, split.unseen
    rows, person = np.append(seen.rows, unseen.rows), np.append(seen.person, unseen.person)
    label = np.append(seen.label, np.full(len(unseen), UNLABELLED))
    return Points.labelled(rows, person, label, seen.horizon, seen.classes).take(np.argsort(rows))


def _figures(probabilities: Floats, points: Points) -> Scores:
    """The papers call the likeliest class. Precision, recall and F1 are the converters'."""
    called = probabilities.argmax(axis=1)
    average = "binary" if len(points.classes) == 2 else "macro"
    rates = precision_recall_fscore_support(points.label, called, average=average, zero_division=0)
    aucs = {
        key: value
        for key, value in score_predictions(probabilities, points).items()
        if "auc" in key
    }
    by_name = dict(zip(("precision", "recall", "f1"), map(float, rates[:3]), strict=True))
    return {"accuracy": float(np.mean(called == points.label)), **by_name, **aucs}


def _averaged(splits: list[Split], scores: list[Scores], fraction: float) -> Scores:
    own = [
        (split, score)
        for split, score in zip(splits, scores, strict=True)
        if split.fraction == fraction
    ]
    measured = mean_scores([score for split, score in own if not split.is_fold])
    folds = [score["accuracy"] for split, score in own if split.is_fold]
    return measured | ({"cv_accuracy": float(np.mean(folds))} if folds else {})


def _statement(simulated: bool, reduced: bool) -> str:
    if simulated:
        return "NOT A REPRODUCTION: simulated people, who show only that the protocol runs."
    if reduced:
        return "NOT A REPRODUCTION: the protocol ran at a reduced size."
    return "The protocol ran at its full size. The published figures are from ADNI."
