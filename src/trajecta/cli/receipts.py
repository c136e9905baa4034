"""Recognising a command's earlier output.

A receipt names the command that wrote a file, and the file's SHA-256. Receipts lie in a hidden
folder beside the output, so they go with it to another machine or into a new container. Bundles and
packages need none, because they list their own files.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from trajecta.atomic import atomic_write
from trajecta.overwriting import RECEIPTS, contents, digest_of


def is_own_file(path: Path, writer: str) -> bool:
    """Whether the file is empty, or is as the command `writer` left it."""
    if not path.stat().st_size:  # as `mktemp` makes them
        return True
    return _receipt(path.parent, path.name) == [str(digest_of(path)), writer]


def first_other_file(folder: Path) -> str | None:
    """The name of something in `folder` that no command wrote, or that has changed since."""
    listed = _listed(folder)
    for name in _names(folder):
        expected = listed.get(name) or next(iter(_receipt(folder, name)), None)
        if not expected or digest_of(folder / name) != expected:
            return name
    return None


@contextmanager
def receipts_for(path: Path, writer: str) -> Iterator[None]:
    """Leave a receipt for each file that the block writes at or under `path`, even if it fails."""
    before = _stamps(path)
    try:
        yield
    finally:
        # Without its receipt, an output only needs --force next time.
        with suppress(OSError):
            # A folder with a dvc.yaml is a workspace, whose files nothing may replace.
            if not (path.is_dir() and (_listed(path) or (path / "dvc.yaml").exists())):
                for name, _ in _stamps(path).items() - before.items():
                    _write_receipt(path if path.is_dir() else path.parent, name, writer)


def _names(folder: Path) -> Iterator[str]:
    return (name for name in contents(folder) if RECEIPTS not in name.split("/"))


def _stamps(path: Path) -> dict[str, tuple[int, int, int]]:
    files = {name: path / name for name in _names(path)} if path.is_dir() else {path.name: path}
    stats = ((name, file.stat()) for name, file in files.items() if file.is_file())
    return {name: (stat.st_ino, stat.st_size, stat.st_mtime_ns) for name, stat in stats}


def _listed(folder: Path) -> dict[str, str | None]:
    from trajecta.bundle.store import bundle_files
    from trajecta.serving.package import package_files

    return bundle_files(folder) | package_files(folder)


def _receipt_path(folder: Path, name: str) -> Path:
    # Hashed, because a file may be named for a patient and its receipt outlasts it.
    return folder / RECEIPTS / sha256(os.fsencode(name)).hexdigest()[:32]


def _receipt(folder: Path, name: str) -> list[str]:
    path = _receipt_path(folder, name)
    return path.read_text("utf-8", "replace").splitlines() if path.is_file() else []


def _write_receipt(folder: Path, name: str, writer: str) -> None:
    with suppress(FileExistsError):
        (folder / RECEIPTS).mkdir()
        shutil.copymode(folder, folder / RECEIPTS)  # whoever may write outputs may write receipts
        (folder / RECEIPTS / ".gitignore").write_text("*\n")
    with atomic_write(_receipt_path(folder, name)) as staged:
        staged.write_text(f"{digest_of(folder / name)}\n{writer}\n", encoding="utf-8")
