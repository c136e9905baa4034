"""Finding a model's training people in another file, where the training data is at hand.

Ids alone will not do, since two studies may both number their people from 1.
"""

import numpy as np
import pandas as pd

from trajecta.arrays import Array
from trajecta.bundle.store import Manifest
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError, first_few
from trajecta.training.study import define_studies

CORRECTED = 0.05  # the share of a known visit's values that may have been edited since
ODDS = 1000  # a stranger reaches such odds less than once in as many files


def require_unseen(manifest: Manifest, cohort: Cohort, trained_on: Cohort) -> None:
    """Refuse a cohort that holds people whom the model was trained on."""
    parameters = manifest.lineage["parameters"]
    (study,) = define_studies(trained_on, parameters["tasks"], parameters["split"])
    people = np.unique(study.points.person[study.in_training])
    training = trained_on.histories.up_to(trained_on.histories.latest[people])
    if len(known := recognised(cohort.histories, training)):
        raise UserError(
            f"The file holds people who were in the training set of {manifest.name}, and would "
            f"flatter it. It recognises {first_few(known.tolist())} by id, ages and values. Remove "
            "the training people, or use another cohort."
        )


def recognised(histories: Histories, training: Histories) -> Array:
    """The subjects who share an id with a training person, and more than chance explains."""
    shared = tuple(name for name in histories.measures if name in training.measures)
    new, old = histories.with_measures(shared), training.with_measures(shared)
    pairs = _visits(new).merge(_visits(old), on=["id", "age"], suffixes=("", "_old"))
    rows, others = pairs["row"].to_numpy(), pairs["row_old"].to_numpy()
    # Log likelihood ratios. Scans are often processed again, so they are judged apart from tests.
    evidence = np.zeros((2, len(pairs)))
    for column, name in enumerate(shared):
        ours, theirs = new.values[rows, column], old.values[others, column]
        ratio = CORRECTED + (ours == theirs) / _frequency(old.values[:, column], others)
        evidence[int(is_imaging(name))] += np.where(np.isnan(ours + theirs), 0, np.log(ratio))
    by_visit = np.logaddexp(0, evidence).sum(axis=0) - 2 * np.log(2)  # each may be new
    by_person = np.bincount(new.person[rows], by_visit, len(new.subjects))
    found: Array = new.subjects[by_person > np.log(ODDS * max(pairs["id"].nunique(), 1))]
    return found


def _visits(histories: Histories) -> pd.DataFrame:
    # Pooling turns an id into `study:id`, which the study's own file does not have.
    ids = np.array([subject.rpartition(":")[2] for subject in histories.subjects], dtype=object)
    columns = {"id": ids[histories.person], "age": histories.age.round(2)}
    return pd.DataFrame(columns).reset_index(names="row")


def _frequency(values: Array, rows: Array) -> Array:
    """How common the value at each of `rows` is among `values`."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    shares: Array = counts[position[rows]] / max(int((~np.isnan(values)).sum()), 1)
    return shares
