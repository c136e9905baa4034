"""An id and a log line for every prediction. A line holds no patient's id or values."""

import errno
import fcntl
import json
import os
import secrets
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import blake2b, sha256
from itertools import pairwise
from pathlib import Path
from select import PIPE_BUF

import numpy as np

from trajecta.atomic import atomic_write
from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import DEMOGRAPHICS, STAGES, Histories, stage_indicators
from trajecta.errors import UserError
from trajecta.locations import find_workspace

FORMAT_VERSION = 1
DIGEST_IN_ID = 12
LINE_START = b'{"id": "'
BATCH = 4096  # people hashed at a time
RETRY_SECONDS = 10  # after a failed write, the log counts as unwritable for this long


class UnwritableLogError(UserError):
    """A prediction that cannot be logged, and so is not given."""


class PredictionLog:
    """One JSON line for each prediction, from any number of threads and processes."""

    def __init__(self, destination: Path | int, key: bytes) -> None:
        """`destination` is a file to append to, or an open file descriptor."""
        self.destination = destination
        self._keyed = blake2b(key=sha256(key).digest(), digest_size=16)
        self.key_id = blake2b(key, digest_size=4, person=b"key id").hexdigest()
        self._retry_at = 0.0

    @classmethod
    def from_environment(cls) -> "PredictionLog":
        """Set by TRAJECTA_PREDICTION_LOG (a file, or - for stdout) and TRAJECTA_AUDIT_KEY.

        Both default to files in the state folder. Where that is read-only, lines go to stderr,
        which a command's result never shares, under a key that ends with the process.
        """
        key = os.environ.get("TRAJECTA_AUDIT_KEY", "").encode()
        chosen = os.environ.get("TRAJECTA_PREDICTION_LOG")
        destination: Path | int = 1 if chosen == "-" else log_path()
        try:
            key = key or _stored_key(state_folder() / "audit.key")
        except OSError as error:
            _raise_if_full(error)
            key = secrets.token_bytes(32)
        if isinstance(destination, Path):
            try:
                destination.parent.mkdir(parents=True, exist_ok=True)
                os.close(_open(destination))
                if chosen:
                    _refuse_other_file(destination)
            except OSError as error:
                _raise_if_full(error)
                if chosen:
                    raise UserError(
                        f"TRAJECTA_PREDICTION_LOG: {chosen} cannot be written: {error.strerror}."
                    ) from None
                destination = sys.stderr.fileno()
        return cls(destination, key)

    def record(self, bundle: Bundle, histories: Histories) -> list[str]:
        """Log one prediction for each person, and return their ids."""
        manifest = bundle.manifest
        stem = f"{bundle.digest[:DIGEST_IN_ID]}-{secrets.token_hex(8)}"
        shared = json.dumps(
            {
                "time": datetime.now(UTC).isoformat(timespec="microseconds"),
                "model": manifest.name,
                "version": manifest.version,
                "digest": bundle.digest,
                "key": self.key_id,
                "format_version": FORMAT_VERSION,
            }
        )[1:]
        hashes = self.input_hashes(bundle, histories)
        ids = [f"{stem}-{person}" for person in range(len(hashes))]
        pairs = zip(ids, hashes, strict=True)
        self._write([f'{{"id": "{name}", "input": "{keyed}", {shared}\n' for name, keyed in pairs])
        return ids

    def is_writable(self) -> bool:
        """Whether the log opens, its disk has room and no write has failed just now."""
        if isinstance(self.destination, Path):
            try:
                os.close(_open(self.destination))
                disk = os.statvfs(self.destination)
            except OSError:
                return False
            if disk.f_blocks and not disk.f_bavail:
                return False
        return time.monotonic() >= self._retry_at

    def input_hashes(self, bundle: Bundle, histories: Histories) -> list[str]:
        """A keyed hash of each person's id and inputs, which does not depend on the batch."""
        contract = bundle.manifest.contract
        always = DEMOGRAPHICS + stage_indicators(tuple(contract.get("stages", STAGES)))
        covariates = tuple(dict.fromkeys((*always, *contract.get("covariates", ()))))
        histories = histories.with_measures(tuple(contract["measures"])).with_covariates(covariates)
        hashes = []
        for first in range(0, len(histories.subjects), BATCH):
            offsets = histories.offsets[first : first + BATCH + 1].tolist()
            rows = slice(offsets[0], offsets[-1])
            parts = (histories.age[rows, None], histories.covariates[rows], histories.values[rows])
            table = np.concatenate(parts, axis=1, dtype="<f4")
            table[np.isnan(table)] = np.nan  # NaN has many bit patterns
            table, scanners = np.ascontiguousarray(table), histories.scanner[rows].tolist()
            people = histories.subjects[first : first + BATCH]
            for person, (subject, (start, end)) in enumerate(
                zip(people, pairwise(offsets), strict=True), first
            ):
                own = slice(start - offsets[0], end - offsets[0])
                keyed = self._keyed.copy()
                keyed.update(ascii((str(subject), scanners[own])).encode())
                keyed.update(table[own].data)
                if histories.genotypes:
                    keyed.update(histories.genotypes.counts[person].tobytes())
                hashes.append(keyed.hexdigest())
        return hashes

    def _write(self, lines: list[str]) -> None:
        if not lines:
            return
        target = self.destination
        try:
            # Opened for each call, so that the file can be rotated under a running service.
            descriptor = _open(target) if isinstance(target, Path) else os.dup(target)
            try:
                _append(descriptor, lines, lock=isinstance(target, Path))
            except OSError:
                self._retry_at = time.monotonic() + RETRY_SECONDS
                raise
            finally:
                os.close(descriptor)
        except OSError as error:
            where = f" {target}" * isinstance(target, Path)
            raise UnwritableLogError(
                f"The prediction log{where} cannot be written: {error.strerror}. No prediction is "
                "given without its line. Mend that, or set TRAJECTA_PREDICTION_LOG to another file."
            ) from None


def _append(descriptor: int, lines: list[str], lock: bool) -> None:
    """Add every line or, to a file that we alone are writing, none."""
    size = 0
    if lock:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        size = os.fstat(descriptor).st_size
        if size and os.pread(descriptor, 1, size - 1) != b"\n":  # as a power cut can leave it
            lines = ["\n", *lines]
    step = max(1, PIPE_BUF // len(lines[-1]))  # in a pipe, other writers can split a longer write
    try:
        for start in range(0, len(lines), step):
            pending = "".join(lines[start : start + step]).encode()
            while pending:
                pending = pending[os.write(descriptor, pending) :]
    except OSError:
        if lock:
            with suppress(OSError):
                os.ftruncate(descriptor, size)
        raise


def _refuse_other_file(path: Path) -> None:
    """Lines added to a table or a database would damage it."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            # `copytruncate` and power cuts can leave NULs, and a torn first line.
            start = file.read(len(LINE_START)).strip(b"\0").split(b"\n")[0]
        if not LINE_START.startswith(start):
            raise UserError(
                f"TRAJECTA_PREDICTION_LOG: {path} is not a prediction log. Name a new file."
            )


def _raise_if_full(error: OSError) -> None:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise error


def log_path() -> Path:
    """The prediction log's file: TRAJECTA_PREDICTION_LOG, or the one in the state folder."""
    chosen = os.environ.get("TRAJECTA_PREDICTION_LOG", "-")
    return state_folder() / "predictions.jsonl" if chosen in ("", "-") else Path(chosen).absolute()


def state_folder() -> Path:
    """The workspace's .trajecta or, outside a workspace, the user's own folder for state."""
    try:
        return find_workspace() / ".trajecta"
    except UserError:
        home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        return Path(home, "trajecta")


def _open(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o640)


def _stored_key(path: Path) -> bytes:
    if not path.exists():
        with atomic_write(path, overwrite=False) as staged:  # workers must agree on one key
            staged.touch(0o600)
            staged.write_text(secrets.token_hex(32))
    return path.read_bytes().strip()
