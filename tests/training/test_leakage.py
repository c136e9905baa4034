from dataclasses import replace

import numpy as np
import pytest

from tests.training.fitting import train, training_set
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.features.encoder import to_npz
from trajecta.metrics.scores import score_predictions
from trajecta.models.trajectories import TrajectorySettings, fit_encoder


def with_visits(study, visits):
    return replace(study, cohort=replace(study.cohort, visits=visits))


def test_test_people_change_nothing_that_is_fitted(study, candidates):
    visits = study.cohort.visits.copy()
    theirs = np.isin(study.cohort.histories.person, study.test.person)
    visits.loc[theirs, list(study.cohort.measures)] *= np.float32(0.5)
    visits.loc[theirs, "diagnosis"] = "MCI"
    visits.loc[theirs, "scanner"] = "3T"
    visits.loc[theirs, ["death_age", "alive_age"]] = np.nan
    retrained = train(with_visits(study, visits), "ensemble", trees=20)
    assert retrained.bundle.files == candidates["ensemble"].bundle.files
    assert np.array_equal(retrained.out_of_fold, candidates["ensemble"].out_of_fold)


def test_a_folds_people_do_not_train_its_model(study, candidates):
    held = study.folds[0] == 0
    changed = study.train.person == study.train.person[held][0]
    visits = study.cohort.visits.copy()
    visits.loc[study.train.rows[changed], list(study.cohort.measures)] *= np.float32(0.5)
    before = candidates["ensemble"].scores[0]
    after = train(with_visits(study, visits), "ensemble", trees=20).scores[0]
    assert after[held & ~changed] == pytest.approx(before[held & ~changed], abs=1e-6)
    assert not np.allclose(after[~held], before[~held])


def test_visits_after_conversion_are_never_read(study):
    def fitted(own):
        training = training_set(own)
        encoder = fit_encoder(training, TrajectorySettings(), True, 0)
        return to_npz(own.fitted[-1].preparation), to_npz(encoder), training.chances.tobytes()

    visits = study.cohort.visits.copy()
    onset = (
        visits["age"]
        .where(visits["diagnosis"] == "Dementia")
        .groupby(visits["subject"])
        .transform("min")
    )
    visits.loc[visits["age"] >= onset, list(study.cohort.measures)] = 1
    assert fitted(with_visits(study, visits)) == fitted(study)


@pytest.mark.parametrize("family", ["last_visit", "ensemble"])
def test_shuffled_outcomes_score_near_chance(study, family):
    """Each person gets the diagnoses and visit times of another with as many visits."""
    cohort = simulate_cohort(SimulatorSettings(people=1500, seed=3, snps=0))
    lengths, rng = np.diff(cohort.offsets), np.random.default_rng(0)
    donors = np.lexsort((rng.random(len(lengths)), lengths))[
        np.argsort(np.argsort(lengths, stable=True))
    ]
    rows = np.concatenate([np.arange(cohort.offsets[d], cohort.offsets[d + 1]) for d in donors])
    outcomes = (
        cohort.visits[["diagnosis", "age", "death_age", "alive_age"]]
        .iloc[rows]
        .reset_index(drop=True)
    )
    visits = cohort.visits.assign(**outcomes)
    shuffled = replace(study, cohort=replace(cohort, visits=visits))
    out_of_fold = train(
        shuffled, family, **{"trees": 20} if family == "ensemble" else {}
    ).out_of_fold
    assert score_predictions(out_of_fold[0], shuffled.train)["auc"] == pytest.approx(0.5, abs=0.07)
