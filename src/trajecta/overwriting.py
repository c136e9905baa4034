"""Replacing a folder that Trajecta wrote, without losing anything that a user put in it."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from hashlib import file_digest
from pathlib import Path

from trajecta.atomic import atomic_write
from trajecta.errors import UserError

RECEIPTS = ".trajecta-outputs"  # the folder, beside outputs, that records which command wrote them
# The resolved paths that the running command was given together with --force.
FORCED: ContextVar[tuple[Path, ...]] = ContextVar("forced", default=())


def is_forced(path: Path) -> bool:
    """Whether the running command has --force for `path`."""
    return path.resolve() in FORCED.get()


def digest_of(path: Path) -> str | None:
    """The SHA-256 of a file, or None for anything else, a link included."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def contents(folder: Path) -> Iterator[str]:
    """The relative names of the files, links and empty folders at any depth in `folder`."""
    for path in sorted(folder.iterdir()) if folder.exists() else ():
        if path.is_symlink() or not path.is_dir():
            yield path.name
        elif path.name != "lost+found":  # every ext4 volume has one, which only root can read
            if not any(path.iterdir()):
                yield path.name
            yield from (f"{path.name}/{name}" for name in contents(path))


def holds_other_files(folder: Path, name: str) -> UserError:
    return UserError(
        f"{folder} holds other files: {name} is not Trajecta's output, or has changed since. Give "
        "an empty or new folder, or add --force to write among them."
    )


@contextmanager
def replace_folder(
    folder: Path, earlier: Mapping[str, str | None], index: str, force: bool
) -> Iterator[Path]:
    """Yield an empty folder to fill, whose files then replace an earlier output in `folder`.

    `earlier` has the SHA-256 of each file of that output, and `index` names the file that lists
    them. Anything else in `folder` is a `UserError` or, with `force`, is left where it is. `force`
    also lets an edited file of the earlier output be replaced by its new version.
    """
    target = folder.resolve()
    if target.is_file():
        raise UserError(f"{folder} is a file. Give an empty or new folder.")
    other = _first_other(target, earlier)
    if other and not force:
        raise holds_other_files(folder, other)
    if other or os.path.ismount(target) or Path.cwd().is_relative_to(target):
        with tempfile.TemporaryDirectory(dir=target, prefix=".writing-") as scratch:
            yield Path(scratch)
            _move_files(Path(scratch), target, earlier, index)
    else:
        with atomic_write(target) as staged:
            staged.mkdir()
            yield staged
            if other := _first_other(target, earlier):  # added while the block ran
                raise holds_other_files(folder, other)


def _first_other(folder: Path, earlier: Mapping[str, str | None]) -> str | None:
    return next((name for name in contents(folder) if not _is_intact(folder, name, earlier)), None)


def _is_intact(folder: Path, name: str, earlier: Mapping[str, str | None]) -> bool:
    return bool(earlier.get(name)) and digest_of(folder / name) == earlier[name]


def _move_files(staged: Path, folder: Path, earlier: Mapping[str, str | None], index: str) -> None:
    names = sorted(contents(staged), key=index.__eq__)
    for name in names:
        is_taken = name not in earlier and os.path.lexists(folder / name)
        if is_taken and digest_of(folder / name) != digest_of(staged / name):
            raise UserError(
                f"{folder / name} is not Trajecta's output, and is never replaced. Move it, or "
                "give another folder."
            )
    # Taken from the folder itself, since the names in an index could lead out of it.
    for name in {*contents(folder)}.intersection(earlier).difference(names):
        if _is_intact(folder, name, earlier):
            (folder / name).unlink()
            with suppress(OSError):  # stops at the first folder that still holds something
                os.removedirs((folder / name).parent)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)
