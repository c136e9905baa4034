import pytest

from tests.real_cohorts import pbcseq
from tests.training.fitting import train
from trajecta.cohort.tasks import Task
from trajecta.cohort.writing import write_csv
from trajecta.reading import read_file
from trajecta.training.leaderboard import SelectionSettings, rank
from trajecta.training.study import SplitSettings, Study


def cross_validated(path, horizon, **split):
    everyone = SplitSettings(test_fraction=0, **split)
    study = Study("real", Task(horizon_years=horizon), read_file(path), everyone)
    board = rank(study, {"ensemble": train(study, "ensemble")}, SelectionSettings())
    return board.entries["ensemble"].scores["cv"]


def test_paquid(reference_data):
    scores = cross_validated(reference_data / "paquid.csv", horizon=5, repeats=2)
    assert scores["auc"] >= 0.865
    assert scores["brier"] <= 0.090
    assert scores["mean_risk"] == pytest.approx(scores["observed_risk"], abs=0.02)


def test_pbcseq(tmp_path):
    write_csv(pbcseq(), tmp_path / "pbc.csv")
    scores = cross_validated(tmp_path / "pbc.csv", horizon=3, folds=3)
    assert scores["auc"] >= 0.87
    assert scores["mean_risk"] == pytest.approx(scores["observed_risk"], abs=0.03)
