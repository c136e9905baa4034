"""Recalibration against onsets that it never saw. benchmarks/monitoring.py has more sites."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.monitoring.simulations import recalibration_errors, until
from tests.training.fitting import train
from tests.training.known_studies import LEAVING, known_study
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.risk import INTERVALS, RiskModel
from trajecta.training.blending import _merged
from trajecta.training.calibration import calibrated
from trajecta.training.recalibration import (
    frozen_files,
    largest_gap,
    recalibrate,
    without_recalibration,
)
from trajecta.training.study import SplitSettings, Study

HOME = LEAVING
SITE = replace(HOME, score_shift=1)


@pytest.fixture(scope="module")
def bundles():
    cohort = known_study(HOME, 1200, seed=21)[0]
    study = Study("known", Task(), cohort, SplitSettings(test_fraction=0, folds=2))
    members = {"ensemble": train(study, "ensemble", trees=20), "hazards": train(study, "hazards")}
    mixed = np.mean([own.scores for own in members.values()], axis=0)
    blended = calibrated(study, _merged(members, dict.fromkeys(members, 0.5)), mixed)
    return {name: own.bundle for name, own in (members | {"blend": blended}).items()}


@pytest.fixture(scope="module")
def site():
    return known_study(SITE, 800, seed=22)[0]


@pytest.fixture(scope="module")
def strangers():
    return known_study(SITE, 4000, seed=23)


@pytest.mark.parametrize("family", ["ensemble", "hazards", "blend"])
def test_800_people_put_a_site_with_higher_scores_right(bundles, site, strangers, family):
    off, brier = recalibration_errors(bundles[family], site, *strangers)
    assert off[0] < -0.3
    assert abs(off[1]) < 0.1
    assert brier[1] < brier[0]


def test_50_people_of_an_unchanged_site_do_no_harm(bundles):
    others = known_study(HOME, 3000, seed=24)
    sites = (known_study(HOME, 50, seed)[0] for seed in range(30, 34))
    briers = [recalibration_errors(bundles["ensemble"], own, *others)[1] for own in sites]
    assert np.diff(briers).mean() < 0.0005


@pytest.mark.parametrize("family", ["ensemble", "hazards"])
def test_all_else_is_frozen_and_a_second_site_starts_from_the_original(bundles, site, family):
    parent = replace(bundles[family], files={**bundles[family].files, "forecast.npz": b"kept"})
    small = until(known_study(SITE, 120, seed=25)[0], 4.2)
    child = recalibrate(parent, small).bundle
    assert frozen_files(child) == frozen_files(parent)
    assert child.files["forecast.npz"] == b"kept"
    assert child.files[INTERVALS] != parent.files[INTERVALS]
    assert largest_gap(without_recalibration(child), parent, site) == 0
    assert recalibrate(child, small).bundle.digest == child.digest
    columns = RiskModel(child).predict(site.histories, years=[1, 8]).columns
    assert not (columns["risk_8y"] + columns["death_8y"] > 1).any()
    assert not (columns["high_1y"] > columns["risk_high"]).any()
    assert not (columns["risk_low"] > columns["risk"]).any()


def test_too_little_is_refused_with_what_is_needed(bundles, site):
    with pytest.raises(UserError, match="needs 20 people"):
        recalibrate(bundles["ensemble"], replace(site, visits=site.visits.head(40)))
    with pytest.raises(UserError, match="longest follow-up"):
        recalibrate(bundles["ensemble"], until(site, 2.5))


def test_a_bundle_of_format_1_is_refused_by_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = Path(__file__).parents[1] / "fixtures/format1"
    for command in (["recalibrate", old / "visits.csv", "--out", "new"], ["plan"]):
        refusal = cli(*command, "--model", old / "bundle", status=2).stderr
        assert "is a bundle of format 1" in refusal
    assert not (tmp_path / "new").exists()
