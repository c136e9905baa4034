from dataclasses import replace

import numpy as np
import pytest

from tests.training.fitting import train
from trajecta.bundle.store import make_bundle
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.training.leaderboard import SelectionSettings, rank
from trajecta.training.storage import load_leaderboard, save_leaderboard


def all_knowing(study, candidate, **manifest):
    truth = np.equal(study.train.label[None, :, None], [0, 1]).astype(float)
    bundle = make_bundle(replace(candidate.bundle.manifest, **manifest), candidate.bundle.files)
    return replace(candidate, bundle=bundle, out_of_fold=truth)


@pytest.mark.parametrize("best", ["last_visit", "ensemble"])
def test_cross_validation_alone_picks_the_champion(study, candidates, best):
    entered = candidates | {best: all_knowing(study, candidates[best])}
    assert rank(study, entered, SelectionSettings()).champion == best


def test_a_model_with_training_rows_wins_only_where_allowed(study, candidates):
    entered = candidates | {"ensemble": all_knowing(study, candidates["ensemble"], holds_rows=True)}
    assert rank(study, entered, SelectionSettings()).champion == "last_visit"
    assert rank(study, entered, SelectionSettings(allow_training_rows=True)).champion == "ensemble"


def test_blend_is_a_calibrated_mean_of_its_members(study, candidates, tmp_path):
    save_leaderboard(rank(study, candidates, SelectionSettings(blend=tuple(candidates))), tmp_path)
    entries = load_leaderboard(tmp_path).entries
    mean = (entries["last_visit"].test[:, 1] + entries["ensemble"].test[:, 1]) / 2
    served = RiskModel(entries["blend"].bundle).probabilities(
        study.cohort.histories, study.test.rows
    )
    logits = [np.log(risk / (1 - risk)) for risk in (mean, served[:, 1])]
    assert np.corrcoef(logits)[0, 1] == pytest.approx(1, abs=1e-6)
    assert served == pytest.approx(entries["blend"].test)


def test_next_diagnosis_stands_beside_no_change(study):
    study = replace(study, task=Task(kind="next_diagnosis"))
    board = rank(study, {"last_visit": train(study, "last_visit")}, SelectionSettings())
    known = study.test.take(
        (study.test.label >= 0) & ~np.isnan(study.cohort.stage[study.test.rows])
    )
    unchanged = np.mean(study.cohort.stage[known.rows] == known.label)
    scores = board.entries["diagnosis_unchanged"].scores["test"]
    assert scores["accuracy"] == pytest.approx(unchanged, abs=0.02)
    assert board.champion == "last_visit"


def test_candidates_from_other_settings_are_refused(study, candidates):
    with pytest.raises(UserError, match="other data or settings"):
        rank(
            replace(study, task=Task(from_stage="MCI", horizon_years=2)),
            candidates,
            SelectionSettings(),
        )
