"""A study's outcomes, split and features as tables that people can open. They are patient data."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from trajecta.errors import UserError
from trajecta.inference.batches import batches
from trajecta.models.trajectories import TrajectorySettings, fit_encoder
from trajecta.training.study import Study

# In the order of `TrajectoryEncoder.by_measure`.
FEATURES = (
    *("random_intercept", "random_slope", "first_deviation", "last_deviation"),
    *("yearly_change", "last_value", "fitted_level"),
)


def by_task(table: Callable[[Study], pd.DataFrame], studies: Sequence[Study]) -> pd.DataFrame:
    """The studies' tables, one below another. A task that cannot be trained may have no rows."""
    tables = {}
    for study in studies:
        with suppress(UserError):  # the leaderboard gives the reason
            tables[study.name] = table(study)
    if not tables:
        return pd.DataFrame({"task": []})
    return pd.concat(tables, names=["task"]).reset_index("task").reset_index(drop=True)


def outcome_table(study: Study) -> pd.DataFrame:
    """Each point's class at the horizon, where it was seen, and for a risk the years to events."""
    points = study.points
    table = _keys(study)
    table["label"] = pd.Categorical.from_codes(points.label, pd.Index(points.classes)).astype("str")
    if not (seen := points.outcomes):
        return table
    years = {"years_last_well": seen.well, "years_first_ill": seen.ill, "years_followed": seen.end}
    return table.assign(**years, died=pd.array(seen.died, dtype="boolean"))


def split_table(study: Study) -> pd.DataFrame:
    """Each person's side and, for training people, the fold that holds them out in each repeat."""
    points, is_training = study.points, study.in_training
    table = _keys(study)[["subject"]].assign(side=np.where(is_training, "training", "test"))
    for repeat, folds in enumerate(study.folds, 1):
        column = pd.Series(folds + 1, np.flatnonzero(is_training), dtype="Int64")
        table["fold" if repeat == 1 else f"fold_{repeat}"] = column
    first: pd.DataFrame = table[np.diff(points.person, prepend=-1) != 0]
    return first


def feature_table(study: Study) -> pd.DataFrame:
    """Each point's trajectory features, as fitted on all the training people, before scaling.

    It has the measures that a default ensemble chooses, so its width does not grow with the study.
    """
    fold, histories = study.fitted[-1], study.cohort.histories
    points = study.labelled_by(fold, np.flatnonzero(study.in_training))
    training = fold.training_set(histories, points, study.edges)
    encoder = fit_encoder(training, TrajectorySettings(), extended=True, seed=study.split.seed)
    preparation = fold.preparation.restricted_to(set(encoder.measures))
    parts = []
    for batch, rows in batches(histories, study.points.rows):
        prepared = preparation.apply(batch)
        by_measure = np.stack(encoder.by_measure(prepared, rows), axis=2).reshape(len(rows), -1)
        parts.append(np.hstack([prepared.covariates[rows], by_measure], dtype=np.float32))
    names = [f"{measure}.{feature}" for measure in encoder.measures for feature in FEATURES]
    columns = [f"covariate.{name}" for name in prepared.covariate_names] + names
    return _keys(study).join(pd.DataFrame(np.concatenate(parts), columns=columns))


def _keys(study: Study) -> pd.DataFrame:
    histories, points = study.cohort.histories, study.points
    return pd.DataFrame(
        {"subject": histories.subjects[points.person], "age": histories.age[points.rows]}
    )
