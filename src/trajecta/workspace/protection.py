"""The paths that no output may replace: inputs, a study's data and a workspace's records."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from trajecta.errors import UserError
from trajecta.locations import CATALOG

RECORDS = """
    .trajecta .dvc conf src dvc.yaml dvc.lock pyproject.toml .gitignore .dvcignore .telemetry .env
"""


def refuse_protected(path: Path, inputs: Sequence[Path | str] = ()) -> None:
    """Refuse a path that overlaps one of `inputs`, a study's data or a workspace's records."""

    def refuse(why: str) -> UserError:
        return UserError(f"{path} cannot be written, even with --force: {why}. Give another path.")

    if path.exists() and not (path.is_file() or path.is_dir()):
        raise refuse("it is not a file or a folder")
    for given in inputs:
        # In `models export X X`, the first X names a registered model, and not the folder.
        is_name = isinstance(given, str) and path.is_dir() and path.samefile(given)
        if _overlap(path, Path(given)) and not is_name:
            raise refuse(f"{given} is an input of this command")
    if ".git" in path.resolve().parts:
        raise refuse("it is among git's records")
    for kept, what in _protected(path):
        if _overlap(path, kept):
            raise refuse(f"{kept} is {what}")


def _protected(path: Path) -> Iterator[tuple[Path, str]]:
    """What no command writes to, in every workspace around `path` or the current folder."""
    from trajecta.inference.prediction_log import log_path, state_folder
    from trajecta.registry.data_sets import RAW, data_paths

    log = log_path()
    rotated = (*log.parent.glob(f"{log.name}[.-]*"), *log.parent.glob(f"{log.stem}-*{log.suffix}*"))
    yield from ((own, "the prediction log") for own in (log, *rotated))
    yield state_folder(), "where Trajecta keeps its records"
    around = {up for start in (*_spellings(path), Path.cwd()) for up in (start, *start.parents)}
    for workspace in filter(_is_workspace, around):
        yield from ((workspace / name, "part of the workspace") for name in RECORDS.split())
        try:
            results = data_paths(workspace)
            raw = results.pop(RAW)
        except Exception as error:  # YAML's and OmegaConf's errors share no narrower base
            raise UserError(
                f"Nothing was written, because {workspace / CATALOG} no longer says where the "
                f"study's data is. Mend that file. ({error})"
            ) from None
        linked = (own for own in raw.rglob("*") if own.is_symlink())
        yield from ((own, "the study's raw data") for own in (raw, Path(f"{raw}.dvc"), *linked))
        yield from ((own, "a data set in the workspace's catalog") for own in results.values())


def _is_workspace(folder: Path) -> bool:
    # A package holds the template of a workspace, and is not one.
    is_package = (folder / "trajecta-package.json").exists()
    return (folder / CATALOG).is_file() and (folder / "dvc.yaml").is_file() and not is_package


def _spellings(path: Path) -> set[Path]:
    return {Path(os.path.normpath(path.absolute())), path.resolve()}


def _overlap(one: Path, other: Path) -> bool:
    """Whether the two are one file, or one is inside the other, through links or not."""
    return (one.exists() and other.exists() and one.samefile(other)) or any(
        a.is_relative_to(b) or b.is_relative_to(a)
        for a in _spellings(one)
        for b in _spellings(other)
    )
