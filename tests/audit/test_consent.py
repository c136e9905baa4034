import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.registry.studies import (
    LEADERBOARD,
    TASK,
    predict,
    problems,
    report,
    run,
    stored_folder,
    train,
)
from trajecta.cohort.splits import is_test_person
from trajecta.cohort.storage import load_cohort
from trajecta.errors import UserError
from trajecta.inference.prediction_log import PredictionLog
from trajecta.pipelines.cohort.nodes import assemble_cohort
from trajecta.pipelines.register.nodes import register_models
from trajecta.registry.data import open_data
from trajecta.registry.refs import open_model
from trajecta.registry.withdrawals import (
    MARKER,
    sync_withdrawals,
    withdrawn_among,
    without_withdrawn,
)
from trajecta.workspace.scratch import scratch_workspace

PERSON, OTHER, LATER = "SIM-1-0000002", "SIM-1-0000003", "SIM-1-0000004"
RAW = Path("data/01_raw")


def subjects():
    return set(load_cohort(Path("data/03_primary/cohort")).histories.subjects)


def test_a_withdrawn_person_is_left_out_and_their_models_are_marked(registered, cli):
    everyone, raw = subjects(), (RAW / "visits.csv").read_bytes()
    side = "test" if is_test_person([PERSON], 0.4, "trajecta")[0] else "training"
    found = report(cli, "audit", "withdraw", PERSON)
    assert [(m["version"], m["side"]) for m in found["models"]] == [("1", side), ("2", side)]
    assert str(stored_folder().relative_to(registered)) in str(found["copies"])
    assert (RAW / "visits.csv").read_bytes() == raw
    assert (
        "consent failed" in cli("models", "promote", f"{TASK}/2", "--reason", "x", status=2).stderr
    )

    run(registered)
    assert subjects() == everyone - {PERSON}
    marked = [v for v in report(cli, "models", "list") if "consent withdrawn" in v["marks"]]
    assert [(v["name"], v["version"]) for v in marked] == [(TASK, "1"), (TASK, "2")]
    assert len(report(cli, "audit", "subject", PERSON)["models"]) == 2
    assert len(report(cli, "audit", "subject", OTHER)["models"]) == 3
    cli("models", "promote", f"{TASK}/3", "--reason", "without a person who withdrew")
    assert "consent failed" in cli("models", "rollback", TASK, "--reason", "x", status=2).stderr
    assert (
        report(cli, "audit", "verify", "--reproduce", f"{TASK}/1")["reproduced"][0]["same"] is None
    )

    shutil.rmtree(stored_folder())
    assert "deleted after a withdrawal" in cli("audit", "verify").stdout
    assert report(cli, "audit", "withdraw", OTHER)["models"][0]["side"] == "unknown"


def test_withdrawing_twice_records_once(registered, cli):
    for _ in range(2):
        cli("audit", "withdraw", f" {PERSON} ")
    assert len(sync_withdrawals(registered)) == 1
    assert report(cli, "audit", "verify")["head"].startswith("5:")


def test_results_made_before_a_withdrawal_never_go_live(registered, cli):
    made = train(registered, selection={"blend": []})
    cli("audit", "withdraw", PERSON)
    with pytest.raises(UserError, match="withdrawn consent since"):
        register_models(*made)
    folder = f"{LEADERBOARD}/last_visit"
    assert "consent failed" in cli("models", "promote", folder, "--reason", "x", status=2).stderr


def test_a_mistyped_id_or_a_reason_that_names_it_is_refused(registered, cli):
    assert "--unseen" in cli("audit", "withdraw", "SIM-1-2", status=2).stderr
    reason = f"letter from {PERSON.lower()}"
    assert "Reword" in cli("audit", "withdraw", PERSON, "--reason", reason, status=2).stderr
    assert not sync_withdrawals(registered)


def test_a_teammate_gets_the_key_from_the_remote_or_is_stopped(fresh_copy, cli, tmp_path):
    theirs, ours = fresh_copy("theirs"), fresh_copy("ours")
    remote = f"[core]\nremote = team\n['remote \"team\"']\nurl = {tmp_path / 'remote'}\n"
    (ours / ".dvc/config.local").write_text(remote)
    cli("audit", "withdraw", PERSON)
    shutil.copy(ours / MARKER, theirs / MARKER)  # as `git pull` does
    with pytest.raises(UserError, match="the key that says who"):
        train(theirs)
    (theirs / ".dvc/config.local").write_text(remote)
    train(theirs)
    assert PERSON not in set(load_cohort(theirs / "data/03_primary/cohort").histories.subjects)


def test_a_withdrawal_survives_reordering_and_renaming_studies(registered, cli):
    def source(study):
        return {"visits": "visits.csv", "study": study, "distinct_people": True}

    train(registered, cohort={"sources": [source("a"), source("b")]})
    cli("audit", "withdraw", f"b:{PERSON}")
    tokens = sync_withdrawals(registered)

    def leaving(studies):
        ids = [PERSON, OTHER, f"{studies[-1]}:{PERSON}", f"{studies[-1]}:{OTHER}"]
        return withdrawn_among(registered, tokens, studies, ids)

    assert leaving("a+b") == {f"b:{PERSON}"}
    assert leaving("b+a") == {PERSON}
    assert leaving("a+c") == {PERSON, f"c:{PERSON}"}


def test_genotypes_leave_with_their_person(registered, cli, cohort):
    cli("audit", "withdraw", PERSON)
    kept = without_withdrawn(registered, sync_withdrawals(registered), cohort)
    staying = cohort.histories.subjects != PERSON
    assert (kept.genotypes.counts == cohort.genotypes.counts[staying]).all()
    assert PERSON not in kept.visits["subject"].astype("category").cat.categories


def test_a_path_that_holds_an_id_is_kept_out_of_the_parameters(registered):
    shutil.copy(RAW / "visits.csv", RAW / f"sub-{PERSON}.csv")
    with pytest.raises(UserError, match="holds a person's id"):
        assemble_cohort(RAW, Path(), {"sources": [{"visits": f"sub-{PERSON}.csv"}]})


def test_no_id_is_in_git_in_mlflow_or_in_the_logs(workspace, cli):
    """After a real run, a prediction and a withdrawal, with a raw folder named for a person."""
    (RAW / f"sub-{PERSON}").mkdir()
    (RAW / f"sub-{PERSON}/note.txt").write_text(PERSON)
    histories = load_cohort(Path("data/03_primary/cohort")).histories
    PredictionLog.from_environment().record(open_model(TASK), histories)
    cli("audit", "withdraw", PERSON)
    ids = subjects()
    run(workspace)
    subprocess.run(["git", "add", "."], check=True)
    tracked = subprocess.check_output(["git", "ls-files"], text=True).splitlines()
    assert str(MARKER) in tracked
    assert not [name for name in tracked if name.endswith(".key")]
    stored = [*map(Path, tracked), *Path(".trajecta").rglob("*"), *Path().rglob("*.log")]
    assert Path(".trajecta/predictions.jsonl") in stored
    pattern = "|".join(map(re.escape, ids))
    for path in (path for path in stored if path.is_file()):
        # Without NULs, the text in NumPy arrays is found too.
        content = str(path) + path.read_bytes().replace(b"\0", b"").decode("latin-1")
        assert not re.search(pattern, content), path


def test_a_marked_model_is_never_copied_and_says_so_when_used(registered, cli, caplog):
    cli("models", "export", TASK, "earlier")
    cli("audit", "withdraw", PERSON)
    for ref in (TASK, "./earlier", f"{LEADERBOARD}/last_visit"):
        assert "withdrawn consent" in cli("models", "export", ref, "out", status=2).stderr
        assert "withdrawn consent" in cli("package", "--model", ref, status=2).stderr
        caplog.clear()
        predict(cli, ref)
        assert "withdrawn consent" in caplog.text
    assert not Path("out").exists()
    cli("models", "export", "memory", "out")


def test_a_withdrawal_holds_after_an_older_registry_is_restored(registered, cli, tmp_path):
    cli("models", "promote", f"{TASK}/2", "--reason", "more folds")
    older = shutil.copytree(".trajecta", tmp_path / "older")
    cli("audit", "withdraw", PERSON)
    shutil.rmtree(".trajecta")
    shutil.copytree(older, ".trajecta")
    assert sum("consent withdrawn" in v["marks"] for v in report(cli, "models", "list")) == 2
    assert "a withdrawal that the ledger lacks" in problems(cli)
    cli("models", "export", TASK, "out", status=2)
    assert "consent failed" in cli("models", "rollback", TASK, "--reason", "x", status=2).stderr
    assert report(cli, "audit", "verify")["head"].startswith("6:")


def test_an_unrecorded_withdrawal_spares_models_that_never_had_the_person(
    registered, cli, tmp_path
):
    older = shutil.copytree(".trajecta", tmp_path / "older")
    cli("audit", "withdraw", "newcomer", "--unseen")
    shutil.rmtree(".trajecta")
    shutil.copytree(older, ".trajecta")
    cli("models", "export", TASK, "out")
    assert report(cli, "audit", "verify")["ok"]


def test_every_other_copy_in_the_workspace_is_listed(registered, cli):
    cli("predict", RAW / "visits.csv", "--model", TASK, "--out", "data/risks.csv")
    cli("models", "export", TASK, "exported")
    others = ["data/03_primary/mine.csv", "drawing.png", ".trajecta/artifacts/lost/a"]
    for path in map(Path, others):
        path.parent.mkdir(exist_ok=True)
        path.write_text(PERSON)
    abandoned = Path(".trajecta/reproducing-killed")
    with scratch_workspace(registered) as scratch:
        shutil.copytree(RAW, abandoned)
        copies = report(cli, "audit", "withdraw", PERSON)["copies"]
    assert not abandoned.exists()
    listed = {copy["where"] for copy in copies if "No run replaces" in copy["removal"]}
    leftovers = ".trajecta/artifacts/lost", f".trajecta/{scratch.parent.name}"
    assert listed == {"data/risks.csv", "exported", *others[:2], *leftovers}
    assert len([copy for copy in copies if "artifacts/report.html" in copy["where"]]) == 2


def test_the_users_own_data_sets_are_listed_wherever_they_lie(registered, cli, tmp_path):
    files = {"cleaned": registered / "data/cleaned.csv", "shared": tmp_path / "shared.csv"}
    with Path("conf/base/catalog.yml").open("a") as catalog:
        for name, file in files.items():
            file.touch()
            catalog.write(f"{name}: {{type: pandas.CSVDataset, filepath: {file}}}\n")
    copies = report(cli, "audit", "withdraw", PERSON)["copies"]
    assert {"data/cleaned.csv", "../shared.csv"} <= {copy["where"] for copy in copies}


def test_a_lost_key_is_replaced_by_naming_everyone_again(registered, cli):
    everyone = subjects()
    for person in (PERSON, OTHER):
        cli("audit", "withdraw", person)
    assert (
        "No withdrawal has lost" in cli("audit", "withdraw", PERSON, "--lost-key", status=2).stderr
    )
    run(registered)
    (key,) = Path("data").glob("*.key")
    with open_data(registered) as data:
        data.cached(data.hash_now(key)).unlink()
    key.unlink()
    assert "is missing" in cli("audit", "verify").stdout
    assert "not one of them" in cli("audit", "withdraw", LATER, "--lost-key", status=2).stderr
    cli("audit", "withdraw", LATER)  # a new withdrawal need not wait
    for person, left in ((PERSON, 2), (PERSON, 1), (OTHER, 1)):
        with pytest.raises(UserError, match=rf"\({left} to go\).*--lost-key"):
            train(registered)
        cli("audit", "withdraw", person, "--lost-key")
    assert not Path(f"{key}.dvc").exists()
    shutil.rmtree(".trajecta")  # withdrawals.txt alone says it too
    run(registered)
    assert subjects() == everyone - {PERSON, OTHER, LATER}
    cli("models", "export", TASK, "out")
