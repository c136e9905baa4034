import json
from hashlib import sha256
from pathlib import Path

import pytest

from trajecta.bundle.store import MANIFEST, Manifest, make_bundle, read_bundle
from trajecta.errors import UserError


def bundle(kind="risk", name="task", version=None, **files):
    return make_bundle(Manifest(kind, name, {}, version), files or {"graph": b"1"})


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize(
    ("old", "new", "is_replaced"),
    [
        ({}, {}, True),
        ({"version": "1"}, {"version": "1", "name": "other"}, True),
        ({}, {"name": "other"}, False),
        ({"kind": "tournament"}, {"kind": "equivalence"}, False),
        ({}, {"version": "1"}, False),
        ({"version": "1"}, {}, False),
    ],
)
def test_only_an_earlier_version_is_replaced_without_force(tmp_path, old, new, is_replaced):
    old, new = bundle(**old, first=b"1"), bundle(**new, second=b"2")
    old.write(tmp_path)
    if not is_replaced:
        with pytest.raises(UserError, match="holds another bundle"):
            new.write(tmp_path)
        assert read_bundle(tmp_path).digest == old.digest
    new.write(tmp_path, force=not is_replaced)
    assert read_bundle(tmp_path).digest == new.digest
    assert files(tmp_path).keys() == {"second", MANIFEST}


@pytest.mark.parametrize("name", ["notes.txt", ".git/HEAD", "edited"])
def test_a_users_file_stops_the_write_and_outlasts_a_forced_one(tmp_path, name):
    bundle(stale=b"1", edited=b"1").write(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(b"mine")
    before = files(tmp_path)
    with pytest.raises(UserError, match=name):
        bundle().write(tmp_path)
    assert files(tmp_path) == before
    bundle().write(tmp_path, force=True)
    assert files(tmp_path).keys() == {"graph", MANIFEST, name}
    assert (files(tmp_path)[name], read_bundle(tmp_path).digest) == (b"mine", bundle().digest)


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("text", ['{"name": "my site", "files": {}}', "[]", "{"])
def test_another_programs_manifest_is_never_replaced(tmp_path, text, force):
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(UserError, match=MANIFEST):
        bundle().write(tmp_path, force)
    assert files(tmp_path) == {MANIFEST: text.encode()}


def test_a_manifest_cannot_claim_a_file_outside_its_folder(tmp_path):
    folder, outside = tmp_path / "bundle", tmp_path / "mine"
    outside.write_bytes(b"mine")
    bundle().write(folder)
    entries = json.loads((folder / MANIFEST).read_bytes())
    entries["files"]["../mine"] = sha256(b"mine").hexdigest()
    (folder / MANIFEST).write_text(json.dumps(entries))
    (folder / "notes").touch()
    bundle().write(folder, force=True)
    assert outside.exists()


def test_the_current_folder_and_a_link_stay_what_they_are(tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    bundle().write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    monkeypatch.chdir(tmp_path / "real")
    bundle(other=b"2").write(Path())
    assert files(Path()).keys() == {"other", MANIFEST}
