from dataclasses import replace

import numpy as np
import pytest
from joblib import parallel_config

from tests.training.fitting import train
from tests.training.known_studies import Design, known_study
from trajecta.bundle.store import make_bundle
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.report.documents import run_report
from trajecta.report.findings import ReportSettings
from trajecta.training.cross_validation import train_candidates
from trajecta.training.leaderboard import SelectionSettings, rank, rank_tasks
from trajecta.training.recipes import Recipe
from trajecta.training.storage import load_folds, load_leaderboard, save_folds, save_leaderboard
from trajecta.training.study import SplitSettings, Study, define_studies, prepare_studies


def all_knowing(study, candidate, **manifest):
    truth = study.train.chances[None]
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


def test_the_blend_is_never_worse_than_its_best_member(study, candidates):
    rng, useless = np.random.default_rng(0), candidates["last_visit"]
    useless = replace(useless, scores=rng.permutation(useless.scores, axis=1))
    for members in (candidates, candidates | {"last_visit": useless}):
        board = rank(study, members, SelectionSettings(blend=tuple(members)))
        scores = {name: entry.scores["cv"]["brier"] for name, entry in board.entries.items()}
        assert scores["blend"] == min(scores.values())


def test_the_blend_weighs_members_that_know_different_things(tmp_path):
    study = Study("known", Task(), known_study(Design(), 1000, 0)[0], SplitSettings())
    members = {"one": ["recall"], "other": ["fluency"]}
    candidates = {}
    for name, measures in members.items():
        recipe = Recipe.parse(name, {"family": "hazards", "measures": measures})
        with parallel_config(backend="sequential"):
            candidates[name] = train_candidates([study], recipe)[study.name]
    save_leaderboard(rank(study, candidates, SelectionSettings()), tmp_path)
    board = load_leaderboard(tmp_path)
    blend, at = board.entries["blend"], (study.cohort.histories, study.test.rows)
    weights = blend.bundle.manifest.contract["weights"]
    assert (board.champion, set(weights)) == ("blend", set(members))
    mean = sum(weight * board.entries[name].test for name, weight in weights.items())
    assert RiskModel(blend.bundle).scores(*at) == pytest.approx(mean)
    assert RiskModel(blend.bundle).probabilities(*at) == pytest.approx(blend.test)


def test_a_failed_family_or_task_spares_the_others(cohort, monkeypatch, tmp_path):
    def broken(*arguments):
        raise ArithmeticError("no good: [27.0, 21.0]")

    monkeypatch.setattr("trajecta.models.hazards.fit", broken)
    tasks = {"fine": {"from_stage": "MCI"}, "far": {"from_stage": "MCI", "horizon_years": 30}}
    with parallel_config(backend="sequential"):
        prepared = prepare_studies(define_studies(cohort, tasks, {"folds": 2}))
        for name, own in prepared.items():
            save_folds(own, tmp_path / name)
        prepared = {name: load_folds(tmp_path / name) for name in prepared}
        studies = define_studies(cohort, tasks, {"folds": 2}, prepared)
        entered = {
            n: train_candidates(studies, Recipe.parse(n, {})) for n in ("last_visit", "hazards")
        }
        boards, metrics = rank_tasks(studies, prepared, entered, SelectionSettings())
        page = run_report(studies, boards, metrics, ReportSettings(resamples=200)).page.decode()
    assert (list(boards), metrics["fine"]["champion"]) == (["fine"], "last_visit")
    assert "ArithmeticError" in metrics["fine"]["failed"]["hazards"]
    assert "longest follow-up" in metrics["far"]["reason"]
    assert "hazards failed" in page
    assert "far has no results" in page
    assert "27.0, " not in page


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
    other = replace(study, task=Task(from_stage="MCI", horizon_years=2))
    entered = {name: {study.name: own} for name, own in candidates.items()}
    with pytest.raises(UserError, match="other data or settings"):
        rank_tasks([other], {}, entered, SelectionSettings())
