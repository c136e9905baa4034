"""Recalibration against onsets that it never saw. benchmarks/monitoring.py has more sites."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.monitoring.simulations import Strangers, until
from tests.training.fitting import train
from tests.training.known_studies import LEAVING, known_study
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.risk import INTERVALS, RiskModel
from trajecta.models.risk_curves.adjustment import bin_weights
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


def test_800_people_put_a_site_with_higher_scores_right(bundles):
    """One site's 110 or so onsets leave an error of 8%, so the limits are for several sites."""
    strangers = Strangers.of(SITE, 10_000, seed=23)
    errors = [
        strangers.errors(bundle, known_study(SITE, 800, seed)[0])
        for seed, bundle in enumerate(2 * list(bundles.values()), start=22)
    ]
    (off_before, off_after), (brier_before, brier_after) = np.moveaxis(errors, 0, -1)
    assert off_before.max() < -0.3
    assert np.abs(off_after).mean() < 0.1
    assert (brier_after < brier_before).all()


def test_50_people_of_an_unchanged_site_do_no_harm(bundles):
    others = Strangers.of(HOME, 3000, seed=24)
    sites = (known_study(HOME, 50, seed)[0] for seed in range(30, 34))
    briers = [others.errors(bundles["ensemble"], own)[1] for own in sites]
    assert np.diff(briers).mean() < 0.0005


def test_events_weigh_no_more_than_the_people_who_had_one():
    edges, person = np.array([0, 1, 3, 10.0]), np.arange(50).repeat(4)
    events = np.tile([1.0, 0, 0], (200, 1))  # every point sees its person's onset
    for seen, people in ((person >= 0, 50), (person < 10, 10)):
        weights = bin_weights(events, person, seen, edges, horizon=3)
        assert (events @ weights).sum() == pytest.approx(people)
    assert bin_weights(events * 1e-17, person, person < 0, edges, horizon=3).max() <= 1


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
