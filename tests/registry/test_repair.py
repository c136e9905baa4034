import shutil

from tests.registry.studies import (
    TASK,
    change_one_byte,
    contents_of,
    problems,
    report,
    stored_folder,
    write_keys,
)  # fmt: skip


def test_a_bundle_is_mended_only_from_a_copy_with_its_digest(registered, cli):
    for number in "12":
        cli("models", "export", f"{TASK}/{number}", f"copy{number}")
    before = contents_of(stored_folder())
    change_one_byte(stored_folder() / "manifest.json")
    assert f"models repair {TASK}/1" in problems(cli)
    assert "No intact copy" in cli("models", "repair", TASK, "copy2", status=2).stderr
    assert report(cli, "models", "repair", TASK, "copy1")["mended"] == ["bundle"]
    assert contents_of(stored_folder()) == before
    assert report(cli, "models", "repair", TASK, "copy1")["mended"] == []
    assert report(cli, "models", "history", TASK)["entries"][-1]["action"] == "repair"
    assert report(cli, "audit", "verify")["head"].startswith("5:")


def test_a_bundle_is_mended_from_the_output_that_it_was_registered_from(registered, cli):
    before = contents_of(stored_folder(number="2"))
    shutil.rmtree(stored_folder(number="2"))
    cli("models", "repair", f"{TASK}/2")
    assert contents_of(stored_folder(number="2")) == before


def test_a_backup_also_mends_the_signature_and_the_card(registered, cli, tmp_path):
    cli("models", "sign", TASK, "--key", write_keys(tmp_path / "key")[0])
    cli("backup", tmp_path / "study.zip")
    shutil.rmtree(stored_folder().parent)
    mended = report(cli, "models", "repair", TASK, tmp_path / "study.zip")["mended"]
    assert mended == ["bundle", "signature", "card", "MLflow model"]
    cli("models", "repair", "memory", tmp_path / "study.zip")
    assert report(cli, "audit", "verify")["ok"]
