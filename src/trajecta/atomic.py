"""Writing a file, a folder or a link so that a reader sees all of it or none."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_write(target: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path to create, which takes `target`'s place if the block ends without an error.

    It keeps the permissions of what it replaces, and a folder goes with all that it holds. Without
    `overwrite` it must be a file, and of several writers the first one wins.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as scratch:
        staged, replaced = Path(scratch, target.name), Path(scratch, f"old-{os.getpid()}")
        yield staged
        if not overwrite:
            with suppress(FileExistsError):
                os.link(staged, target)
            return
        if target.exists() and not staged.is_symlink():
            shutil.copymode(target, staged)
        try:
            if target.is_dir() and staged.is_dir() and not staged.is_symlink():
                target.rename(replaced)  # a rename cannot replace a folder that holds files
            staged.replace(target)
        finally:
            if replaced.exists() and not target.exists():  # interrupted between the two
                replaced.rename(target)
