import json
import os
import random
import shutil
import subprocess
import threading
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.registry.studies import (
    change_one_byte,
    contents_of,
    disk_full,
    predict,
    report,
    stored_folder,
)  # fmt: skip
from trajecta.audit import backup
from trajecta.audit.archive import MANIFEST, Contents, extract, read_contents, write_archive
from trajecta.errors import UserError
from trajecta.registry.promotion import promote
from trajecta.registry.store import Registry

PERSON = "SIM-1-0000002"
LOG = Path(".trajecta/predictions.jsonl")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "study.zip"


@pytest.fixture
def restored(cli, file, tmp_path, monkeypatch):
    def restore():
        monkeypatch.chdir(tmp_path)
        cli("restore", file, "restored")
        monkeypatch.chdir("restored")
        return Path.cwd()

    return restore


def small_archive(file, name="a/b.txt", **fields):
    known = {"trajecta": "0", "made": "", "head": "0:", "has_data": True, "from_server": False}
    with write_archive(file, Contents(**known | fields)) as archive:
        archive.add(name, [b"some text\n" * 20])


def test_everything_comes_back_and_only_its_owner_can_read_it(registered, cli, file, restored):
    prediction = predict(cli)
    cli("audit", "withdraw", PERSON)
    elsewhere = registered.parent / "scans"
    elsewhere.mkdir()
    (elsewhere / os.fsdecode(b"caf\xe9.txt")).write_text("behind a link")
    (elsewhere / "loop").symlink_to(elsewhere)
    Path("data/scans").symlink_to(elsewhere)
    Path(".trajecta/reproducing-x").mkdir()
    head, before = report(cli, "audit", "verify")["head"], contents_of(registered)
    assert report(cli, "backup", file)["head"] == head
    shutil.rmtree(registered)
    folder = restored()
    after = contents_of(folder)
    differing = {name for name, content in before.items() if after.get(name) != content}
    assert {name for name in differing if not name.startswith(".dvc/tmp")} <= {
        ".trajecta/mlflow.db"
    }
    assert after[os.fsdecode(b"data/scans/caf\xe9.txt")] == b"behind a link"
    assert not Path(".trajecta/reproducing-x").exists()
    assert not [path for path in (file, folder, *folder.rglob("*")) if path.stat().st_mode & 0o77]
    assert report(cli, "audit", "verify")["head"] == head
    traced = report(cli, "audit", "trace", prediction, "--input", "data/01_raw/visits.csv")
    assert traced["prediction"]["subject"]
    assert report(cli, "audit", "subject", PERSON)["withdrawn"]
    subprocess.run(["git", "fsck"], check=True, capture_output=True)
    cli("models", "promote", "memory/2", "--reason", "it can be written too")


def test_without_the_data_it_holds_no_id_and_still_the_keys(registered, cli, file, restored):
    Path("notes.txt").write_text(PERSON)
    Path("pipelines").mkdir()
    Path("pipelines/_uncommitted.py").touch()
    cli("audit", "withdraw", PERSON)
    next(Path("data").glob("*.key")).unlink()  # only DVC's cache has it now
    cli("backup", file, "--no-data")
    files = contents_of(restored())
    assert not [name for name, content in files.items() if b"SIM-1-0" in content]
    assert {"dvc.yaml", "data/01_raw.dvc", "conf/base/parameters.yml"} <= files.keys()
    assert "pipelines/_uncommitted.py" in files
    assert report(cli, "audit", "subject", PERSON)["withdrawn"]
    assert report(cli, "audit", "verify")["versions"] == 4


def test_a_log_that_grows_meanwhile_is_saved_in_whole_lines(registered, cli, file, restored):
    predict(cli)
    line, stop = LOG.read_bytes().partition(b"\n")[0] + b"\n", threading.Event()

    def serve():
        with (registered / LOG).open("ab", buffering=0) as log:
            while not stop.is_set():
                log.write(line[:50])
                stop.wait(0.001)
                log.write(line[50:])

    service = threading.Thread(target=serve)
    service.start()
    try:
        cli("backup", file)
    finally:
        stop.set()
        service.join()
    lines = (restored() / LOG).read_text().splitlines()
    assert len([json.loads(line) for line in lines]) > 400


def test_a_change_meanwhile_starts_it_again(registered, cli, file, restored, monkeypatch):
    changes = [lambda: promote(Registry(), "memory/2", "meanwhile")]
    blocks = backup._blocks

    def interrupted(path, whole_lines):
        if path.name == "visits.csv" and changes:
            changes.pop()()
        return blocks(path, whole_lines)

    monkeypatch.setattr(backup, "_blocks", interrupted)
    assert report(cli, "backup", file)["head"].startswith("5:")
    changes += [lambda n=n: Path(f"data/output{n}").touch() for n in range(backup.MAX_ATTEMPTS)]
    assert "kept changing" in cli("backup", file, status=2).stderr
    restored()
    assert report(cli, "models", "show", "memory")["version"] == "2"


def test_a_log_kept_elsewhere_is_saved(registered, cli, file, restored, monkeypatch):
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", str(registered.parent / "served.jsonl"))
    prediction = predict(cli)
    cli("backup", file)
    monkeypatch.delenv("TRAJECTA_PREDICTION_LOG")
    restored()
    assert report(cli, "audit", "trace", prediction)["prediction"]["logged"]


def test_a_good_backup_is_never_replaced_by_a_worse_one(registered, cli, file):
    cli("backup", file)
    cli("backup", file)
    good = file.read_bytes()
    assert "holds the data" in cli("backup", file, "--no-data", status=2).stderr
    with disk_full(beyond=100_000):
        cli("backup", file, status=2)
    change_one_byte(stored_folder() / "manifest.json")
    assert "is damaged" in cli("backup", file, status=2).stderr
    assert "FAILED" in cli("backup", file.with_stem("damaged"), status=1).stdout
    shutil.rmtree(".trajecta")
    assert "this registry lacks" in cli("backup", file, status=2).stderr
    assert file.read_bytes() == good
    assert not list(file.parent.glob(".writing-*"))


def test_one_inside_the_workspace_stays_out_of_git_and_of_the_next(registered, cli):
    first = report(cli, "backup", "monday [1].zip")
    assert "Move it" in first["notes"][0]
    cli("backup", "tuesday.zip")
    assert "monday [1].zip" not in read_contents(Path("tuesday.zip")).files
    subprocess.run(["git", "add", "."], check=True)
    assert not subprocess.check_output(["git", "ls-files", ":(glob)*.zip"])


def test_restoring_fills_an_empty_folder_and_replaces_nothing(cli, file, tmp_path, monkeypatch):
    small_archive(file)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    cli("restore", file, ".")
    Path("a/b.txt").write_text("mine")
    assert "not empty" in cli("restore", file, ".", status=2).stderr
    assert Path("a/b.txt").read_text() == "mine"


def test_any_damage_is_refused_or_harmless(file, tmp_path):
    small_archive(file)
    whole, generator, refused = file.read_bytes(), random.Random(1), 0
    for at in range(len(whole)):
        changed = bytes([whole[at] ^ 1 << generator.randrange(8)])
        file.write_bytes(whole[:at] + changed + whole[at + 1 :] if at % 10 else whole[:at])
        try:
            extract(file, tmp_path / str(at))
        except UserError:
            refused += 1
        else:
            assert contents_of(tmp_path / str(at)) == {"a/b.txt": b"some text\n" * 20}
    assert refused > len(whole) / 2


@pytest.mark.parametrize("name", ["../outside.txt", "a/../../outside.txt", "{}/outside.txt"])
def test_a_path_that_leaves_the_folder_is_refused(cli, file, tmp_path, name):
    small_archive(file, name.format(tmp_path))
    assert "not a path inside" in cli("restore", file, tmp_path / "new", status=2).stderr
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=2), "Upgrade Trajecta"),
        (lambda manifest: manifest.update(head="1:abc"), "its ledger does not end"),
        (lambda manifest: manifest["files"]["a/b.txt"].update(sha256="0"), "is not the file"),
        (lambda manifest: manifest["files"]["a/b.txt"].update(size=10**18), "are free"),
    ],
)
def test_an_archive_that_is_not_as_its_manifest_says_leaves_nothing(cli, tmp_path, change, message):
    small_archive(tmp_path / "a.zip")
    with ZipFile(tmp_path / "a.zip") as old, ZipFile(tmp_path / "b.zip", "w") as new:
        change(manifest := json.loads(old.read(MANIFEST)))
        new.writestr(MANIFEST, json.dumps(manifest))
        new.writestr("workspace/a/b.txt", old.read("workspace/a/b.txt"))
    assert message in cli("restore", tmp_path / "b.zip", tmp_path / "new", status=2).stderr
    assert not (tmp_path / "new").exists()
