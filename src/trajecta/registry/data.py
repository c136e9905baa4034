"""Versions of data, named by their DVC hashes and kept in DVC's cache or remote.

A folder's listing stays there too: file names can be people's ids, so only its hash leaves.
"""

import errno
import json
import logging
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path
from typing import Any

from dvc.config import NoRemoteError
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc_data.hashfile.build import build
from dvc_data.hashfile.hash_info import HashInfo
from dvc_data.hashfile.transfer import transfer
from dvc_data.hashfile.tree import Tree

from trajecta.errors import UserError


@contextmanager
def open_data(workspace: Path) -> Iterator["DataVersions"]:
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with tempfile.TemporaryDirectory() as scratch, _open_repo(workspace, scratch) as repo:
            repo.scm_context.quiet = True
            yield DataVersions(repo)
    except DvcException as error:
        raise UserError(f"DVC failed in {workspace}: {error}") from None


def _open_repo(workspace: Path, scratch: str) -> Any:
    """DVC writes to .dvc/tmp even to read, so for a read-only copy `scratch` stands in."""
    try:
        return Repo(str(workspace), uninitialized=True)
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES):
            raise
    read_only = type("ReadOnlyRepo", (Repo,), {"tmp_dir": scratch, "_ignore": lambda _: None})
    config = {"core": {"site_cache_dir": scratch}}
    return read_only(str(workspace), uninitialized=True, config=config)


class DataVersions:
    def __init__(self, repo: Any) -> None:
        self._repo, self._cache = repo, repo.cache.local

    def hash_of(self, path: Path, keep: bool = False) -> str:
        """DVC's hash of a file or folder. With `keep`, its content also goes to DVC's cache."""
        self.forget_hashes(path)
        staging, _, built = build(
            self._cache,
            str(path.absolute()),
            self._repo.fs,
            "md5",
            ignore=self._repo.dvcignore,
            dry_run=not keep,
        )
        if keep:
            transfer(staging, self._cache, {built.hash_info}, shallow=False)
        return str(built.hash_info.value)

    def forget_hashes(self, path: Path) -> None:
        """Make DVC read these files again: it takes one of the same size and time as unchanged."""
        with self._repo.state.hashes.transact():
            for file in (path.absolute(), *path.absolute().rglob("*")):
                self._repo.state.hashes.delete(str(file))

    def track(self, path: Path) -> None:
        """Version a file or folder as `dvc add` does."""
        self._repo.add(str(path))

    def share(self, file: Path) -> None:
        """Track a file, and put it where teammates get the data."""
        self.track(file)
        with suppress(NoRemoteError):
            self._repo.cloud.push([HashInfo("md5", self.hash_of(file))])

    def cached(self, digest: str) -> Path:
        return Path(self._cache.oid_to_path(digest))

    def files(self, digest: str) -> dict[str, str] | None:
        """A folder's hashes by relative path ({"": hash} for a file), if the cache lists them."""
        if not digest.endswith(".dir"):
            return {"": digest}
        if not self.is_intact(digest):
            return None
        return {e["relpath"]: e["md5"] for e in json.loads(self.cached(digest).read_bytes())}

    def is_intact(self, digest: str) -> bool:
        path = self.cached(digest)
        return path.is_file() and _md5(path) == digest.removesuffix(".dir")

    def restore(self, digest: str, target: Path, only: Collection[str] = ()) -> bool:
        """Write that version, or `only` some of its files, to `target`. False if it is not held."""
        if not self._obtain({digest}) or (files := self.files(digest)) is None:
            return False
        files = {name: held for name, held in files.items() if not only or name in only}
        if not self._obtain(set(files.values())):
            return False
        for name, held in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.cached(held), target / name)
        return True

    def recorded(self) -> dict[Path, str]:
        """Each data path's hash, as dvc.lock and the .dvc files have it."""
        index = self._repo.index
        return {
            Path(item.fs_path): item.hash_info.value
            for item in (*index.deps, *index.outs)  # an output's own record wins
            if item.hash_info and item.hash_info.name == "md5"
        }

    def hash_now(self, path: Path) -> str:
        """Like `hash_of`, but writing nothing, not even to DVC's record of hashes."""
        files = self.present(path.absolute())
        if not path.is_dir():
            return files[""]
        tree = Tree.from_list([{"relpath": name, "md5": held} for name, held in files.items()])
        tree.digest()
        return str(tree.oid)

    def present(self, path: Path) -> dict[str, str]:
        """Like `files`, for what is at `path` now."""
        if not path.is_dir():
            return {"": _md5(path)}
        found = map(Path, self._repo.dvcignore.find(self._repo.fs, str(path)))
        return {file.relative_to(path).as_posix(): _md5(file) for file in found}

    @property
    def remotes(self) -> list[str]:
        return list(self._repo.config["remote"])

    def _obtain(self, digests: set[str]) -> bool:
        if missing := {HashInfo("md5", d) for d in digests if not self.cached(d).exists()}:
            with suppress(NoRemoteError):
                remote = self._repo.cloud.get_remote_odb()
                for wanted in missing:
                    if remote.exists(wanted.value):
                        self._cache.add(remote.oid_to_path(wanted.value), remote.fs, wanted.value)
        return all(map(self.is_intact, digests))


def _md5(file: Path) -> str:
    with file.open("rb") as content:
        return file_digest(content, "md5").hexdigest()
