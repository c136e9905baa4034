from dataclasses import replace

import numpy as np
import pytest

from tests.real_cohorts import PAQUID_YEARS, at_the_landmark, in_the_peers_folds, pbcseq
from tests.training.fitting import train
from trajecta.cohort.tasks import Task
from trajecta.cohort.writing import write_csv
from trajecta.inference.risk import RiskModel
from trajecta.reading import read_file
from trajecta.training.leaderboard import SelectionSettings, rank
from trajecta.training.study import SplitSettings, Study


def cross_validated(path, horizon, **split):
    everyone = SplitSettings(test_fraction=0, **split)
    study = Study("real", Task(horizon_years=horizon), read_file(path), everyone)
    board = rank(study, {"ensemble": train(study, "ensemble")}, SelectionSettings())
    return board.entries["ensemble"].scores["cv"]


def test_one_ensemble_is_ahead_of_the_peers_on_paquid(reference_data):
    cohort = read_file(reference_data / "paquid.csv")

    def fit_and_predict(seen, rows):
        own = replace(
            cohort, visits=cohort.visits[seen[cohort.histories.person]].reset_index(drop=True)
        )
        study = Study("real", Task(horizon_years=5), own, SplitSettings(test_fraction=0, folds=3))
        return RiskModel(train(study, "ensemble").bundle).risks(
            cohort.histories, rows, PAQUID_YEARS
        )

    auc, brier = np.round(in_the_peers_folds(cohort, fit_and_predict), 3).T
    assert (auc >= [0.864, 0.868, 0.839]).all()
    assert (brier <= [0.058, 0.089, 0.142]).all()


def test_pbcseq(tmp_path):
    write_csv(pbcseq(), tmp_path / "pbc.csv")
    scores = cross_validated(tmp_path / "pbc.csv", horizon=3, folds=3)
    assert scores["auc"] >= 0.87
    assert scores["mean_risk"] == pytest.approx(scores["observed_risk"], abs=0.03)


def test_one_ensemble_is_level_with_pencal_on_pbcseq_and_has_lower_brier_scores():
    auc, brier = np.transpose(at_the_landmark("ensemble", seed=0))
    assert (auc > np.array([0.938, 0.920, 0.913, 0.889, 0.871]) - 0.025).all()
    assert (brier < [0.072, 0.098, 0.118, 0.132, 0.144]).all()
