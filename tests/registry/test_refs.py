import shutil
from pathlib import Path

from tests.registry.studies import TASK, predict, report, sql
from trajecta.registry.refs import open_model


def test_a_folder_never_hides_a_registered_name(registered, cli, caplog):
    cli("models", "export", TASK, TASK)
    cli("models", "export", TASK, f"{TASK}@champion")
    cli("models", "promote", f"{TASK}/2", "--reason", "more folds")
    for ref in (TASK, f"{TASK}@champion"):
        assert report(cli, "audit", "trace", predict(cli, ref))["model"]["version"] == "2"
        assert report(cli, "audit", "trace", ref)["model"]["version"] == "2"
        assert report(cli, "models", "show", ref)["version"] == "2"
    assert f"write ./{TASK}" in caplog.text
    assert open_model(f"./{TASK}").manifest.version == "1"
    assert open_model(Path(TASK)).manifest.version == "1"
    assert "already the" in cli("models", "promote", TASK, "--reason", "x", status=2).stderr


def test_a_bare_folder_name_works_where_no_model_has_it(registered, cli, monkeypatch, tmp_path):
    cli("models", "export", TASK, "exported")
    assert open_model("exported").manifest.version == "1"
    shutil.copytree("exported", tmp_path / TASK)
    monkeypatch.chdir(tmp_path)
    assert open_model(TASK).manifest.version == "1"


def test_a_damaged_ledger_does_not_hand_a_name_to_a_folder(registered, cli):
    cli("models", "export", TASK, TASK)
    sql("DELETE FROM params WHERE key = '00000002'")
    assert f"write ./{TASK}" in cli("models", "show", TASK, status=2).stderr
    assert open_model(f"./{TASK}").manifest.version == "1"
