"""Backing up a workspace while it is in use, and restoring it."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tqdm import tqdm

from trajecta import __version__
from trajecta.atomic import atomic_write
from trajecta.audit.archive import BLOCK, Contents, extract, is_backup, read_contents, write_archive
from trajecta.audit.logs import log_files
from trajecta.audit.verification import verify_versions
from trajecta.errors import UserError, first_few
from trajecta.inference.prediction_log import log_path
from trajecta.locations import FAMILIES, PIPELINES
from trajecta.registry.code import git
from trajecta.registry.ledger import Ledger, Version
from trajecta.registry.mlflow_models import model_path
from trajecta.registry.server_copy import copy_from_server
from trajecta.registry.store import STATE, Registry
from trajecta.registry.withdrawals import key_file, lost_withdrawals
from trajecta.workspace.protection import refuse_protected

MAX_ATTEMPTS = 3
DATABASE, LOG = f"{STATE}/mlflow.db", f"{STATE}/predictions.jsonl"
# Patterns for paths in the workspace.
DISPOSABLE = re.compile(
    r"\.venv|build|dist|\.dvc/tmp|\.\w+_cache|\.git/.*\.lock|(.*/)?(__pycache__|\.writing-[^/]*)"
    r"|\.trajecta/(mlflow\.db-.*|\.uploading-.*|reproducing-.*)"
)
NOT_DATA = re.compile(
    rf"(\.trajecta|\.git|conf|{FAMILIES}|{PIPELINES})(/.*)?|\.dvc(/(config.*|\.gitignore))?"
    r"|dvc\.(yaml|lock)|pyproject\.toml|\.(gitignore|dvcignore|telemetry)"
    r"|data(/([^/]*\.dvc|withdrawals-\w+\.key))?"
)
MUST_HOLD_STILL = re.compile(r"(\.trajecta|\.git|\.dvc|conf|data)/.*(?<!\.log)|dvc\.lock")


@dataclass
class Listing:
    """What goes into a backup, by its path there."""

    files: dict[str, Path] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    stamps: dict[str, tuple[int, ...]] = field(default_factory=dict)  # these change with the file


def back_up(registry: Registry, file: Path, with_data: bool = True) -> dict[str, Any]:
    """Write the workspace and its registry, as they were at one moment, to an archive.

    Nothing is locked. If anything but a log changes meanwhile, it starts again.
    """
    workspace = registry.workspace
    ledger = registry.read()
    problems = verify_versions(registry, ledger).problems
    if file.is_file() and is_backup(file):
        _require_no_loss(file, ledger, problems, with_data)
    lost = lost_withdrawals(workspace)  # which also fetches any key that only DVC has
    with atomic_write(file) as staged:
        for _ in range(MAX_ATTEMPTS):
            listing = _list_workspace(workspace, file, with_data)
            with suppress(FileNotFoundError), tempfile.TemporaryDirectory() as scratch:
                contents = _write(registry, listing, staged, Path(scratch), with_data)
                if _list_workspace(workspace, file, with_data).stamps == listing.stamps:
                    break
        else:
            raise UserError(
                "The workspace kept changing, so no backup was written. Try again when "
                "`trajecta run` has finished."
            )
        if file.exists():
            file.chmod(0o600)  # its replacement takes over its mode
    notes = [
        f"{key_file(Path(), token)} is missing, so is not in the backup." for token in lost[:1]
    ]
    if listing.skipped:
        notes.append(f"Left out, as broken links or special files: {first_few(listing.skipped)}.")
    if os.environ.get("TRAJECTA_AUDIT_KEY"):
        notes.append("TRAJECTA_AUDIT_KEY is not in the backup. Keep it with your other secrets.")
    if file.resolve().is_relative_to(workspace):
        _hide_from_git(workspace, file.resolve())
        notes.append("The backup is inside the workspace, and would be lost with it. Move it.")
    return _summary(contents, ledger) | {"file": str(file), "problems": problems, "notes": notes}


def restore(file: Path, folder: Path) -> dict[str, Any]:
    """Make a workspace from a backup, in a new or empty folder that only its owner can read.

    Nothing is put in place until every file has matched its hash, and the ledger its head.
    """
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Give a new or empty folder.")
    refuse_protected(folder)
    # One that exists may be a mounted volume or the current folder, so it is filled, not replaced.
    home = folder if folder.exists() else folder.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, prefix=".writing-") as scratch:
        contents = extract(file, staged := Path(scratch, "workspace"))
        ledger = Registry(staged, local=True).read()
        if ledger.head != contents.head:
            raise UserError(f"{file} is damaged: its ledger does not end with {contents.head}.")
        folder.mkdir(0o700, exist_ok=True)
        with suppress(PermissionError):  # a volume may be another's; what it holds is private
            folder.chmod(0o700)
        for path in list(staged.iterdir()):
            path.rename(folder / path.name)
    problems = verify_versions(Registry(folder, local=True), ledger).problems
    notes = [
        f"Whoever withdrew consent after {contents.made} is not known to this copy. Before using "
        "it, bring conf/base/withdrawals.txt and its key up to date, or withdraw them again."
    ]
    if not contents.has_data:
        notes.append("The backup holds no data. Fetch it with `dvc pull`.")
    if contents.from_server:
        notes.append(
            "The server's registry is now this workspace's own. To use it, leave "
            "MLFLOW_TRACKING_URI unset."
        )
    result = {"folder": str(folder), "problems": problems, "notes": notes}
    return _summary(contents, ledger) | result


@contextmanager
def version_in_backup(file: Path, version: Version) -> Iterator[Path]:
    """Yield a scratch folder with what the backup holds of the version."""
    start = f"/{version.run}/artifacts/{model_path(version.path)}"
    with tempfile.TemporaryDirectory() as scratch:
        extract(file, Path(scratch, "backup"), lambda name: start in name)
        yield Path(scratch)


def _require_no_loss(file: Path, ledger: Ledger, problems: list[str], with_data: bool) -> None:
    """A nightly backup of a damaged workspace must not replace the last good one."""
    earlier = read_contents(file)
    losses = {
        "it has ledger entries that this registry lacks": not ledger.starts_with(earlier.head),
        "it holds the data": earlier.has_data and not with_data,
        f"the registry is damaged ({first_few(problems, 1)})": bool(problems),
    }
    if found := [loss for loss, applies in losses.items() if applies]:
        raise UserError(f"The backup {file} was not replaced: {found[0]}. Give another name.")


def _write(
    registry: Registry, listing: Listing, file: Path, scratch: Path, with_data: bool
) -> Contents:
    files, folders = dict(listing.files), listing.folders
    own = Registry(registry.workspace, local=True)
    assert own.embedded
    own.embedded = own.embedded.copy_database(scratch)
    if DATABASE in files:
        files[DATABASE] = own.embedded.database
    ledger = own.read()
    if not registry.embedded:
        earlier, ledger = ledger, copy_from_server(registry, scratch)
        # The server's registry takes the place of the one from before the move, which is kept.
        aside = f"{STATE}/earlier-{earlier.head.partition(':')[2][:8]}/"
        moved = re.compile(rf"^{re.escape(STATE)}/(?=mlflow\.db$|artifacts(/|$))")
        files = {moved.sub(aside, name): path for name, path in files.items()}
        folders = [name for name in folders if not moved.match(name)]
        copied = (path for path in (scratch / STATE).rglob("*") if path.is_file())
        files |= {path.relative_to(scratch).as_posix(): path for path in copied}
    contents = Contents(
        trajecta=__version__,
        made=datetime.now(UTC).isoformat(timespec="seconds"),
        head=ledger.head,
        has_data=with_data,
        from_server=not registry.embedded,
        folders=folders,
    )
    live_log = log_path()
    with write_archive(file, contents) as archive:
        for name, path in tqdm(files.items(), desc="backing up", disable=None, leave=False):
            blocks = _blocks(path, whole_lines=name == LOG or path == live_log)
            archive.add(name, blocks, executable=bool(path.stat().st_mode & 0o100))
    return contents


def _blocks(file: Path, whole_lines: bool) -> Iterator[bytes]:
    """Up to the file's present end, so that a growing log is never chased."""
    with file.open("rb") as stream:
        left = os.fstat(stream.fileno()).st_size
        while block := stream.read(min(BLOCK, left)):
            left -= len(block)
            yield block[: block.rfind(b"\n") + 1] if whole_lines and not left else block


def _list_workspace(workspace: Path, target: Path, with_data: bool) -> Listing:
    listing, live_log = Listing(), log_path()
    tracked = [] if with_data else os.fsdecode(git(workspace, "ls-files", "-z")).split("\0")
    in_git = {str(each) for name in tracked for each in (Path(name), *Path(name).parents)}

    def add(name: str, path: Path) -> None:
        listing.files[name], status = path, path.stat()
        if name == LOG or path == live_log:
            listing.stamps[name] = (status.st_ino,)  # it may grow, but not be rotated
        elif MUST_HOLD_STILL.fullmatch(name):
            listing.stamps[name] = (status.st_ino, status.st_size, status.st_mtime_ns)

    def walk(folder: Path, above: set[Path]) -> None:
        """Links are followed, as raw data may lie behind one."""
        for path in sorted(folder.iterdir()):
            name = path.relative_to(workspace).as_posix()
            is_wanted = with_data or NOT_DATA.fullmatch(name) or name in in_git
            is_code = name == "src/trajecta" and path.is_symlink()  # to the installed package
            if DISPOSABLE.fullmatch(name) or is_code or not is_wanted:
                continue
            with suppress(FileNotFoundError):
                if path.is_dir() and path.resolve() not in above:
                    listing.folders.append(name)
                    walk(path, above | {path.resolve()})
                elif not path.is_file():
                    listing.skipped.append(name)
                elif path.resolve() != target.resolve() and not is_backup(path):
                    add(name, path)

    walk(workspace, {workspace})
    for log in set(log_files(live_log)).difference(listing.files.values()):
        add(f"{LOG}-from-{log.name}", log)  # a name under which `audit trace` finds it
    return listing


def _hide_from_git(workspace: Path, file: Path) -> None:
    """Or `git add .` would commit the patients' data in it."""
    name = file.relative_to(workspace).as_posix()
    exclusions = os.fsdecode(git(workspace, "rev-parse", "--git-path", "info/exclude")).strip()
    if exclusions and not git(workspace, "check-ignore", "--", name):
        (workspace / exclusions).parent.mkdir(exist_ok=True)
        with (workspace / exclusions).open("ab") as lines:
            lines.write(os.fsencode("\n**/" + re.sub(r"([\\*?\[ ])", r"\\\1", name) + "\n"))


def _summary(contents: Contents, ledger: Ledger) -> dict[str, Any]:
    return contents.model_dump(exclude={"files", "folders"}) | {
        "versions": len(ledger.versions),
        "files": len(contents.files),
        "bytes": sum(stored.size for stored in contents.files.values()),
    }
