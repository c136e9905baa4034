from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from tests.registry.studies import (
    LEADERBOARD,
    SPLIT,
    TASK,
    TASKS,
    change_one_byte,
    edited,
    memory,
    report,
    run,
    stored_folder,
    write_keys,
)  # fmt: skip
from tests.workspaces import write_visits
from trajecta.bundle.signing import SignatureError
from trajecta.bundle.store import read_bundle
from trajecta.cohort.splits import is_test_person
from trajecta.cohort.storage import load_cohort
from trajecta.inference.risk import RiskModel
from trajecta.registry.comparison import UnseenPeople, brier_gap
from trajecta.registry.refs import champions, open_model
from trajecta.registry.store import Registry
from trajecta.training.study import with_outcomes


def refusal(cli, ref, *options):
    message = cli("models", "promote", ref, "--reason", "try", *options, status=2).stderr
    assert champions()[TASK] == "1"
    return message


def test_history_answers_for_each_moment(registered, cli):
    moments = [datetime(2000, 1, 1, tzinfo=UTC), datetime.now(UTC)]
    cli("models", "promote", f"{TASK}@challenger", "--reason", "more folds")
    moments.append(datetime.now(UTC))
    cli("models", "rollback", TASK, "--reason", "a complaint")
    moments.append(datetime.now())
    answers = [report(cli, "models", "history", TASK, "--at", m.isoformat()) for m in moments]
    assert [answer["champion"] for answer in answers] == [None, "1", "2", "1"]
    last_two = [(e["action"], e["reason"]) for e in answers[-1]["entries"][-2:]]
    assert last_two == [("promote", "more folds"), ("rollback", "a complaint")]
    assert report(cli, "audit", "verify")["ok"]


def test_each_rollback_goes_further_back(registered, cli):
    run(registered, memory(3))
    for number in "23":
        cli("models", "promote", f"memory/{number}", "--reason", "larger")
    for number in "21":
        assert report(cli, "models", "rollback", "memory", "--reason", "undo")["version"] == number
    assert "no earlier" in cli("models", "rollback", "memory", "--reason", "undo", status=2).stderr


def test_a_reason_is_required(registered, cli):
    assert "--reason" in cli("models", "promote", f"{TASK}/2", status=2).stderr
    assert "--reason" in cli("models", "rollback", TASK, "--reason", " ", status=2).stderr


def test_any_model_of_the_leaderboard_is_registered_under_its_run(registered, cli):
    models = {"last_visit": {"family": "last_visit"}, "twin": {"family": "last_visit"}}
    made = run(registered, models=models, split=SPLIT | {"seed": 1})[TASK]
    cli(
        "models",
        "promote",
        f"{LEADERBOARD}/twin",
        "--reason",
        "preferred",
        "--override",
        "comparison",
    )
    shown = report(cli, "models", "show", TASK)
    assert (shown["family"], shown["run"]) == ("twin", made["run"])
    assert f"`{TASK}/{shown['version']}`" in shown["card"]
    assert report(cli, "audit", "verify")["ok"]


def test_a_worse_model_needs_an_override_which_is_recorded(registered, cli):
    inverted = edited(-1.0, -0.3)
    assert "comparison failed" in refusal(cli, inverted, "--override", "calibration")
    overrides = ["--override", "comparison", "--override", "calibration"]
    cli("models", "promote", inverted, "--reason", "ordered", *overrides)
    assert "comparison]" in cli("models", "history", TASK).stdout


def test_risks_that_are_too_high_fail_calibration(registered, cli):
    assert "calibration failed" in refusal(cli, edited(1.0, 2.5))


def test_a_damaged_bundle_cannot_be_overridden(registered, cli):
    change_one_byte(stored_folder(number="2") / "last_visit.onnx")
    message = refusal(cli, f"{TASK}/2")
    assert "integrity failed" in message
    assert "last_visit.onnx" in message
    assert "--override" not in message


def test_a_graph_that_differs_fails_parity(registered, cli):
    assert "parity failed" in refusal(cli, edited(parity_error=0.01))


def test_a_bundle_of_unknown_origin_fails_lineage(registered, cli):
    lineage = read_bundle(Path(LEADERBOARD, "last_visit")).manifest.lineage
    message = refusal(cli, edited(lineage=lineage | {"study": "elsewhere"}))
    assert "lineage failed: it does not record: git commit" in message


def test_training_rows_are_refused_before_they_reach_the_registry(registered, cli):
    assert "rows failed" in refusal(cli, edited(holds_rows=True))
    assert len(Registry().read().models[TASK].versions) == 2


def test_another_horizon_is_not_compared(registered, cli):
    run(registered, tasks={TASK: TASKS[TASK] | {"horizon_years": 2}})
    assert "horizon_years differs" in refusal(cli, f"{TASK}/3")


def test_models_are_compared_on_people_whom_neither_was_trained_on(registered):
    """With another salt and a grown cohort, against a Brier score worked out here."""
    known = set(load_cohort(Path("data/03_primary/cohort")).histories.subjects)
    added = write_visits(registered.parent / "more.csv", people=150, seed=2).read_text()
    with Path("data/01_raw/visits.csv").open("a") as visits:
        visits.write(added.partition("\n")[2])
    run(registered, split=SPLIT | {"salt": "other"})
    cohort = load_cohort(Path("data/03_primary/cohort"))
    subjects = cohort.histories.subjects
    is_new = np.array([subject not in known for subject in subjects])
    unseen = is_test_person(subjects, 0.4, "other") & (
        is_new | is_test_person(subjects, 0.4, "trajecta")
    )
    bundles = open_model(f"{TASK}/3"), open_model(TASK)
    points = with_outcomes(cohort, *map(RiskModel, bundles)).scored
    points = points.take(unseen[points.person])
    risks = [RiskModel(b).probabilities(cohort.histories, points.rows)[:, 1] for b in bundles]
    new, old = (
        np.average((risk - points.chances[:, 1]) ** 2, weights=points.weights) for risk in risks
    )
    found = UnseenPeople(registered).meant_for(*bundles)
    assert brier_gap(found, *bundles).estimate == pytest.approx(new - old)


def test_a_signature_travels_with_its_version(registered, cli):
    private, public = write_keys(registered.parent / "key")
    cli("models", "sign", TASK, "--key", private)
    cli("models", "export", TASK, "out")
    assert open_model("./out", public).digest == open_model(TASK, public).digest
    with pytest.raises(SignatureError, match="not signed"):
        open_model(f"{TASK}/2", public)
    assert report(cli, "audit", "verify")["ok"]
