import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.serving.test_page import OFFLINE
from tests.training.fitting import train
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.report.documents import run_report
from trajecta.report.findings import ReportSettings
from trajecta.report.wording import verdict
from trajecta.training.leaderboard import SelectionSettings, rank
from trajecta.training.study import SplitSettings

SCRIPT = "<script>alert($1$)</script>"
SETTINGS = ReportSettings(resamples=200, imaging_model={"family": "last_visit"})
SCORES = ["subject", "age", "diagnosis", "death_age", "adas13", "mmse"]


def with_visits(study, visits, **changes):
    return replace(study, cohort=replace(study.cohort, visits=visits), **changes)


def reported(study, names=("last_visit",), settings=SETTINGS):
    """Every model is the quick `last_visit` family, whatever it is called."""
    board = rank(study, dict.fromkeys(names, train(study, "last_visit")), SelectionSettings())
    return run_report([study], {study.name: board}, {}, settings)


def text(report):
    return " ".join(re.sub(r"<[^>]+>", " ", report.page.decode()).split())


@pytest.fixture(scope="module")
def report(study, leaderboard):
    return run_report(
        [study], {study.name: replace(leaderboard, champion="ensemble")}, {}, SETTINGS
    )


@pytest.fixture(scope="module")
def plain(study):
    """No imaging, site or sex."""
    return with_visits(study, study.cohort.visits[SCORES])


def test_the_evidence_is_the_leaderboards_figures_with_intervals(report, study, leaderboard):
    evidence = json.loads(json.dumps(report.evidence, allow_nan=False))[study.name]
    assert (evidence["basis"], evidence["simulated"]) == ("test", True)
    for name, entry in leaderboard.entries.items():
        for figure in ("auc", "brier", "mean_risk", "observed_risk"):
            found = evidence["models"][name][figure]
            assert found["estimate"] == pytest.approx(entry.scores["test"][figure], abs=1e-6)
            assert found["low"] < found["estimate"] < found["high"]
    auc = evidence["models"]["ensemble"]["auc"]
    assert "{estimate:.3f} {low:.3f} to {high:.3f}".format(**auc) in text(report)
    assert set(evidence["imaging"]) == {"cognition", "cognition_and_mri"}


def test_the_threshold_comes_from_the_training_people(report, study):
    rate = np.average(study.train.chances[:, 1], weights=study.train.weights)
    assert report.evidence[study.name]["threshold"] == pytest.approx(rate, abs=1e-6)


def test_every_output_says_simulated_and_none_names_a_person(report, study):
    drawn = {name.split(".")[1] for name in report.plots}
    assert drawn > {"roc", "calibration", "decision", "importance", "images", "trajectory_1"}
    evidence = json.dumps(report.evidence).encode()
    for content in (report.page, evidence, *report.plots.values(), *report.cards.values()):
        assert b"simulated" in content.lower()
        assert b"SIM-" not in content


def test_each_model_has_a_card_with_its_own_figures_and_open_items(report, study, leaderboard):
    assert set(report.cards) == {f"{study.name}.{name}.md" for name in leaderboard.entries}
    for name, entry in leaderboard.entries.items():
        card = report.cards[f"{study.name}.{name}.md"].decode()
        assert f"| AUC | {entry.scores['test']['auc']:.3f} (" in card
        assert "not a medical device" in card
        assert "- [ ] Ethical approval and consent: **TO BE COMPLETED**" in card


def test_a_bare_cohort_gives_reasons_and_the_same_bytes_twice(plain):
    report = reported(plain)
    assert "The last-visit baseline itself won" in text(report)
    assert "This cohort has no MRI measures" in text(report)
    subgroups = report.evidence[plain.name]["subgroups"]
    assert "Not recorded" in subgroups["sex"]["reason"] == subgroups["site"]["reason"]
    assert reported(plain) == report


def test_importance_finds_the_measure_that_gives_the_answer_away(plain):
    leak = np.random.default_rng(0).normal(0, 0.3, len(plain.cohort.visits))
    leak[plain.points.rows] += plain.points.label == 1
    leaky = with_visits(plain, plain.cohort.visits.assign(hippocampus=leak + 10))
    evidence = reported(leaky).evidence[plain.name]
    (first, rise), *others = evidence["importance"].items()
    assert first == "hippocampus"
    assert rise["low"] > max(other["high"] for _, other in others)
    assert evidence["imaging"]["cognition_and_mri"]["auc_minus_cognition"]["low"] > 0


@pytest.mark.parametrize(
    ("fraction", "reason"), [(0, "No test people were set aside"), (0.02, "Too few test people")]
)
def test_without_enough_test_people_figures_are_cross_validated(study, fraction, reason):
    split = SplitSettings(test_fraction=fraction, folds=3, repeats=2)
    small = with_visits(study, study.cohort.visits[[*SCORES, "hippocampus"]], split=split)
    report = reported(small, names=["only"])
    assert reason in text(report)
    assert "Not compared with the baseline" in text(report)
    evidence = report.evidence[study.name]
    assert evidence["basis"] == "cv"
    assert evidence["imaging"]["cognition"]["auc"]["estimate"] > 0.6


def test_the_next_diagnosis_is_compared_with_no_change(plain):
    report = reported(replace(plain, task=Task(kind="next_diagnosis")))
    evidence = report.evidence[plain.name]
    assert list(evidence["confusion"]) == list(evidence["classes"]) == ["CN", "MCI", "Dementia"]
    assert "auc_minus_diagnosis_unchanged" in evidence["models"]["last_visit"]
    assert "than assuming no change" in text(report)
    assert list(report.cards) == [f"{plain.name}.last_visit.md"]


def test_a_retrospective_score_is_never_called_a_risk(plain):
    task = Task(from_stage="MCI", design="retrospective")
    report = reported(replace(plain, task=task))
    assert "A score, not a risk" in text(report)
    assert not re.search("Predicted risk|Net benefit|Slope", text(report))
    assert not [name for name in report.plots if "calibration" in name or "decision" in name]


@pytest.mark.parametrize("test_years", [3, 10])
def test_follow_up_may_end_at_the_horizon_or_last_longer_in_the_test_people(plain, test_years):
    visits, person = plain.cohort.visits, plain.cohort.histories.person
    entry = visits.groupby("subject", observed=True)["age"].transform("first")
    years = (visits["age"] - entry).round()
    yearly = visits.assign(age=entry + years, death_age=np.nan)
    longest = np.where(np.isin(person, plain.test.person), test_years, 3)
    kept = yearly[years <= longest].drop_duplicates(["subject", "age"], ignore_index=True)
    study = with_visits(plain, kept)
    assert study.train.outcomes.well.max() == study.task.horizon_years
    report = reported(study, settings=SETTINGS.model_copy(update={"smallest_group": 3}))
    evidence = report.evidence[study.name]
    assert evidence["basis"] == "test"
    assert 0.5 < evidence["models"]["last_visit"]["auc"]["estimate"] < 1


def test_a_smallest_group_beyond_the_cohort_is_refused(study, leaderboard):
    with pytest.raises(UserError, match=r"Lower report\.smallest_group"):
        run_report([study], {study.name: leaderboard}, {}, ReportSettings(smallest_group=500))


@pytest.mark.parametrize(
    ("auc", "brier", "outcome"),
    [
        ((0.01, 0.05), (-0.03, -0.01), "better"),
        ((-0.01, 0.05), (-0.03, -0.01), "better"),
        ((-0.05, -0.01), (-0.03, -0.01), "unproven"),
        ((0.01, 0.05), (-0.03, 0.001), "unproven"),
        ((np.nan, np.nan), (np.nan, np.nan), "unproven"),
        ((-0.05, 0.01), (0.01, 0.03), "worse"),
    ],
)
def test_a_model_is_called_better_only_if_its_interval_shows_it(auc, brier, outcome):
    figures = {"auc_minus_b": np.r_[np.mean(auc), auc], "brier_minus_b": np.r_[0, brier]}
    assert verdict(figures, "b", "the baseline").outcome == outcome


def test_the_page_opens_offline_without_errors_and_names_stay_text(plain, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    sites = np.where(plain.cohort.histories.person % 2, SCRIPT, "<img src=x>")
    visits = plain.cohort.visits.rename(columns={"adas13": SCRIPT}).assign(site=sites)
    study = replace(plain, cohort=replace(plain.cohort, visits=visits, study=SCRIPT))
    report, path = reported(study), tmp_path / "report.html"
    assert all(b"<script" not in file for file in (report.plots | report.cards).values())
    path.write_bytes(report.page)
    complaints, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.locator("script").count() == 0
        assert page.get_by_text(SCRIPT, exact=True).count() == 3  # the study, a measure, a site
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator(".verdict").first.bounding_box()["y"] < 700
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
