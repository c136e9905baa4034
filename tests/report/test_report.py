import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from tests.report.reports import SCORES, SETTINGS, reported, table, text, with_visits
from tests.training.fitting import train
from tests.training.known_studies import Design, known_study
from trajecta import __version__
from trajecta.bundle.store import make_bundle
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel
from trajecta.report.documents import run_report, validation_report
from trajecta.report.evidence import MAX_FORECASTS
from trajecta.report.findings import ReportSettings
from trajecta.report.wording import share, verdict
from trajecta.training.leaderboard import SelectionSettings, rank
from trajecta.training.study import SplitSettings, Study


def assert_counts_reconcile(page, cohort):
    """Returns the people and visits of each step of the flow, as a reader would find them."""
    flow, left = {}, None
    for name, *cells in table(page, "Participant flow")[1:]:
        flow[name] = counts = np.array([_count(cell) for cell in cells])
        if name.startswith(("Left out", "Set aside")):
            left = left + counts
        else:
            assert left is None or left.tolist() == counts.tolist(), name
            left = counts
    assert flow["In the cohort"].tolist() == [
        cohort.visits["subject"].nunique(),
        len(cohort.visits),
    ]

    totals, parts = {}, {}
    for name, *cells in table(page, "Outcomes")[1:]:
        if name in ("People", "Visits"):
            totals[name], rows = [_count(cell) for cell in cells], parts.setdefault(name, [])
        elif "%" not in cells[0]:
            rows.append([_count(cell) for cell in cells])
    assert {name: np.sum(rows, axis=0).tolist() for name, rows in parts.items()} == totals
    people, visits = totals["People"], totals.get("Visits", totals["People"])
    assert [people[-1], visits[-1]] == flow["Analysed"].tolist()
    if len(people) > 1:
        assert [-people[0], -visits[0]] == flow["Set aside: training people"].tolist()
    assert f"{people[-1]:,} people" in text(page).partition("Participant flow")[0]

    _, everyone, *rows = table(page, "Results by subgroup")
    whole = [sum(people), sum(parts["People"][0]), sum(visits)]
    assert [_count(cell) for cell in everyone[1:4]] == whole
    factors = {}
    for name, *cells in rows:
        if not cells:
            groups = factors[name] = []
        else:
            groups.append([_count(cell) for cell in cells[:3]])
    for factor, groups in factors.items():
        sums = np.sum(groups, axis=0).tolist()
        assert sums == whole if factor in ("Sex", "Site") else sums[2] == whole[2]
    return {name: counts.tolist() for name, counts in flow.items()}


def _count(cell):
    return int(cell.replace(",", "").replace("\N{MINUS SIGN}", "-") or 0)


def at_risk(visits):
    """The people and visits at MCI before any dementia, counted without the product's code."""
    by_person = visits.assign(diagnosis=visits["diagnosis"].astype(object)).groupby("subject")
    stage = by_person["diagnosis"].ffill()
    chosen = visits[(stage == "MCI") & ~(stage == "Dementia").groupby(visits["subject"]).cummax()]
    return [chosen["subject"].nunique(), len(chosen)]


@pytest.fixture(scope="module")
def report(study, leaderboard):
    return run_report(
        [study], {study.name: replace(leaderboard, champion="ensemble")}, {}, SETTINGS
    )


def test_the_evidence_is_the_leaderboards_figures_with_intervals(report, study, leaderboard):
    evidence = json.loads(json.dumps(report.evidence, allow_nan=False))[study.name]
    assert (evidence["basis"], evidence["simulated"]) == ("test", True)
    for name, entry in leaderboard.entries.items():
        for figure in ("auc", "brier", "mean_risk", "observed_risk"):
            found = evidence["models"][name][figure]
            assert found["estimate"] == pytest.approx(entry.scores["test"][figure], abs=1e-6)
            assert found["low"] < found["estimate"] < found["high"]
    auc = evidence["models"]["ensemble"]["auc"]
    assert "{estimate:.3f} {low:.3f} to {high:.3f}".format(**auc) in text(report.page)
    assert set(evidence["imaging"]) == {"cognition", "cognition_and_mri"}


def test_the_forecasts_are_reported_once_and_under_each_task(report, study):
    assert text(report.page).count("Better than carrying the last value forward") == 1
    measures = report.evidence[study.name]["forecasts"]["measures"]
    assert "mmse" in measures
    assert len(measures) == MAX_FORECASTS < len(study.cohort.measures)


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


def test_every_count_reconciles_on_the_test_people(report, study):
    flow = assert_counts_reconcile(report.page, study.cohort)
    assert flow["At risk"] == at_risk(study.cohort.visits)
    evidence = report.evidence[study.name]
    assert flow["Analysed"] == [evidence["people"], evidence["visits"]]
    observed = evidence["models"]["ensemble"]["observed_risk"]["estimate"]
    assert table(report.page, "Outcomes")[-1][-1] == f"{observed:.1%}"
    assert "The observed risk is by visit" in text(report.page)
    for card in report.cards.values():
        assert "| Analysed | {:,} | {:,} |".format(*flow["Analysed"]) in card.decode()


def test_each_year_is_scored_as_the_study_would_score_it(report, study, leaderboard):
    over_time, test = report.evidence[study.name]["over_time"], ~study.in_training
    assert len(over_time) == len(table(report.page, "Accuracy over time")) - 1 > 1
    for column, year in enumerate(study.years):
        if found := over_time.get(f"{year:g}y"):
            points = study.scored_at(year).take(test)
            risks = leaderboard.entries["ensemble"].over_time[test, column]
            for name, values in (("observed_risk", points.chances[:, 1]), ("mean_risk", risks)):
                expected = np.average(values, weights=points.weights)
                assert found[name]["estimate"] == pytest.approx(expected, abs=1e-5)
    assert over_time["3y"]["auc"] == report.evidence[study.name]["models"]["ensemble"]["auc"]


def test_a_bare_cohort_gives_reasons_and_only_the_date_differs_on_another_day(plain, monkeypatch):
    report = reported(plain, names=("last_visit", "rival"))
    assert "The last-visit baseline itself won" in text(report.page)
    assert "This cohort has no MRI measures" in text(report.page)
    evidence = report.evidence[plain.name]
    subgroups = evidence["subgroups"]
    assert "Not recorded" in subgroups["sex"]["reason"] == subgroups["site"]["reason"]

    later = SimpleNamespace(now=lambda zone: datetime(2099, 1, 2, tzinfo=UTC))
    monkeypatch.setattr("trajecta.report.documents.datetime", later)
    again = reported(plain, names=("last_visit", "rival"))
    assert replace(again, page=report.page) == report
    assert f"2099-01-02 · run {evidence['run']} · Trajecta {__version__}" in text(again.page)
    assert text(again.page).partition("· run")[2] == text(report.page).partition("· run")[2]
    assert all(evidence["run"].encode() in card for card in report.cards.values())


def test_a_winner_in_second_place_is_explained_and_each_model_described(study, candidates, report):
    weak, strong = candidates.values()
    perfect = replace(strong, out_of_fold=study.train.chances[None])
    manifest = replace(strong.bundle.manifest, holds_rows=True)
    nearest = replace(perfect, bundle=make_bundle(manifest, strong.bundle.files))
    board = rank(study, {"nearest": nearest, "fair": weak}, SelectionSettings())
    board = replace(board, failed={"cnn": "It ran out of memory."})
    second = run_report([study], {study.name: board}, {"far": {"reason": "Too far."}}, SETTINGS)
    assert list(board.entries) == ["nearest", board.champion]
    page = text(second.page)
    assert "nearest ranks above the winner, but holds training people's rows" in page
    assert "cnn failed, and is not ranked It ran out of memory." in page
    assert "far has no results Too far." in page
    for card in second.cards.values():
        assert b"`nearest` ranked above the winner" in card
    assert b"of the models that can be chosen" in second.cards[f"{study.name}.fair.md"]
    assert f"fair {weak.bundle.manifest.contract['description']}" in page
    assert second.evidence[study.name]["run"] != report.evidence[study.name]["run"]


def test_a_network_can_win_and_its_genotypes_are_named(study):
    own = with_visits(study, study.cohort.visits[SCORES])
    winner = train(own, "autoencoder", members=1, epochs=1)
    board = rank(own, {"autoencoder": winner}, SelectionSettings())
    report = run_report([own], {own.name: board}, {}, SETTINGS)
    assert_counts_reconcile(report.page, own.cohort)
    assert "All genotypes" in [row[0] for row in table(report.page, "What moves the risk")]
    assert b"age, genotypes |" in report.cards[f"{own.name}.autoencoder.md"]


def test_mri_is_found_to_help_when_it_gives_the_answer_away(plain):
    leak = np.random.default_rng(0).normal(0, 0.3, len(plain.cohort.visits))
    leak[plain.points.rows] += plain.points.label == 1
    leaky = with_visits(plain, plain.cohort.visits.assign(hippocampus=leak + 10))
    evidence = reported(leaky).evidence[plain.name]
    assert next(iter(evidence["importance"])) == "hippocampus"
    assert evidence["imaging"]["cognition_and_mri"]["auc_minus_cognition"]["low"] > 0


def test_a_validation_reconciles_and_says_when_deaths_are_not_on_record(risk_bundle, cohort):
    cohort = replace(cohort, visits=cohort.visits.drop(columns=["death_age", "alive_age"]))
    page, evidence = validation_report(RiskModel(risk_bundle), cohort, None, SETTINGS)
    flow = assert_counts_reconcile(page, cohort)
    assert flow["Analysed"] == at_risk(cohort.visits) == [evidence["people"], evidence["visits"]]
    assert "the observed risk will run higher" in text(page)
    assert f"model digest {risk_bundle.digest[:12]}" in text(page)
    assert len(table(page, "How far each input has shifted")) == len(evidence["shift"]) + 1


@pytest.mark.parametrize("kind", ["conversion", "next_diagnosis"])
def test_a_study_with_its_own_stages_and_covariates_and_no_measures(kind):
    cohort, _ = known_study(Design(), people=300, seed=0)
    visits = cohort.visits.assign(
        diagnosis=cohort.visits["diagnosis"].map({"CN": "Well", "Dementia": "Frail"}),
        smoking=np.where(cohort.histories.person % 3, "never", "current"),
    ).drop(columns=["recall", "fluency"])
    cohort = replace(cohort, visits=visits, stages=("Well", "Frail"), covariates=("smoking",))
    task = Task(kind=kind, from_stage="Well", to_stage="Frail")
    report = reported(Study("frailty", task, cohort, SplitSettings(folds=2)))
    assert_counts_reconcile(report.page, cohort)
    assert {"smoking", "age"} <= set(report.evidence["frailty"]["importance"])
    assert "smoking: current" in text(report.page)
    assert not re.search("dementia|cognition|MCI", text(report.page), re.IGNORECASE)
    assert b"| Measures | None |" in report.cards["frailty.last_visit.md"]


@pytest.mark.parametrize(
    ("fraction", "reason"), [(0, "No test people were set aside"), (0.02, "Too few test people")]
)
def test_without_enough_test_people_figures_are_cross_validated(study, fraction, reason):
    split = SplitSettings(test_fraction=fraction, folds=3, repeats=2)
    small = with_visits(study, study.cohort.visits[[*SCORES, "hippocampus"]], split=split)
    report = reported(small, names=["only"])
    assert reason in text(report.page)
    assert "Not compared with the baseline" in text(report.page)
    evidence = report.evidence[study.name]
    assert evidence["basis"] == "cv"
    flow = assert_counts_reconcile(report.page, small.cohort)
    assert flow["At risk"] == at_risk(small.cohort.visits)
    assert (flow["Analysed"] == flow["At risk"]) == (fraction == 0)
    assert evidence["imaging"]["cognition"]["auc"]["estimate"] > 0.6


def test_the_next_diagnosis_is_compared_with_no_change(plain):
    report = reported(replace(plain, task=Task(kind="next_diagnosis", use_diagnosis=False)))
    evidence = report.evidence[plain.name]
    assert list(evidence["confusion"]) == list(evidence["classes"]) == ["CN", "MCI", "Dementia"]
    assert "auc_minus_diagnosis_unchanged" in evidence["models"]["last_visit"]
    assert "than assuming no change" in text(report.page)
    assert "diagnosis_unchanged ranks above the winner, but is a rule" in text(report.page)
    assert "Left out: no known outcome" in assert_counts_reconcile(report.page, plain.cohort)
    assert list(report.cards) == [f"{plain.name}.last_visit.md"]


def test_a_retrospective_score_is_never_called_a_risk(plain):
    task = Task(from_stage="MCI", design="retrospective")
    report = reported(replace(plain, task=task))
    assert "A score, not a risk" in text(report.page)
    assert not re.search("(Predicted|Mean|the) risk|Net benefit|Slope", text(report.page))
    assert_counts_reconcile(report.page, plain.cohort)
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


def test_a_share_reads_as_none_or_all_only_if_it_is():
    assert [share(x) for x in (0, 0.004, 0.5, 0.996, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
