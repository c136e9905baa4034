"""A bundle on disk: a folder of files, and a manifest that holds their hashes."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trajecta.atomic import atomic_write
from trajecta.errors import UserError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT_VERSION = 2
MANIFEST = "manifest.json"


class DamagedBundleError(UserError):
    """A bundle that is not as its manifest describes it."""


@dataclass(frozen=True)
class Manifest:
    kind: str  # "risk", "tournament" or "equivalence"
    name: str
    contract: dict[str, Any]  # what the bundle takes and gives; its keys depend on the kind
    version: str | None = None  # given by the registry
    simulated: bool = False
    holds_rows: bool = False
    parity_error: float | None = None  # the largest gap between the graph and the trained model
    metrics: dict[str, Any] = field(default_factory=dict)
    lineage: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION  # an older bundle keeps its own, and so its digest


@dataclass(frozen=True)
class Bundle:
    """A manifest and its files, held in memory so that what was verified is what runs."""

    manifest: Manifest
    files: Mapping[str, bytes]
    digest: str  # SHA-256 of manifest.json, and so of every file

    def session(self, graph: str, threads: int = 1) -> "InferenceSession":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(
            self.files[graph], options, providers=["CPUExecutionProvider"]
        )

    def write(self, folder: Path) -> None:
        """Write to `folder`, replacing a bundle there. A reader never sees half of one."""
        if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).exists():
            raise UserError(f"{folder} holds other files. Give an empty or new folder.")
        with atomic_write(folder) as staged:
            staged.mkdir()
            for name, content in self.files.items():
                (staged / name).write_bytes(content)
            (staged / MANIFEST).write_bytes(_manifest_bytes(self.manifest, self.files))


def make_bundle(manifest: Manifest, files: Mapping[str, bytes]) -> Bundle:
    return Bundle(manifest, files, sha256(_manifest_bytes(manifest, files)).hexdigest())


def read_bundle(folder: Path) -> Bundle:
    """Load a bundle, checking every file against the manifest."""
    if not (folder / MANIFEST).is_file():
        raise DamagedBundleError(f"{folder} is not a bundle: it has no {MANIFEST}.")
    content = (folder / MANIFEST).read_bytes()
    try:
        entries = json.loads(content)
        version = entries["format_version"]
        if is_readable := version in range(1, FORMAT_VERSION + 1):
            hashes = dict(entries.pop("files"))
            manifest = Manifest(**entries)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedBundleError(f"{folder / MANIFEST} is damaged: {error}") from None
    if not is_readable:
        raise UserError(
            f"{folder} is a bundle of format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Trajecta."
        )
    files = {}
    for name, expected in hashes.items():
        if Path(name).name != name or not (folder / name).is_file():
            raise DamagedBundleError(f"{folder / name} is missing from its bundle.")
        files[name] = (folder / name).read_bytes()
        if sha256(files[name]).hexdigest() != expected:
            raise DamagedBundleError(f"{folder / name} has changed since its bundle was written.")
    return Bundle(manifest, files, sha256(content).hexdigest())


def _manifest_bytes(manifest: Manifest, files: Mapping[str, bytes]) -> bytes:
    hashes = {name: sha256(content).hexdigest() for name, content in files.items()}
    entries = {**asdict(manifest), "files": hashes}
    return json.dumps(entries, indent=2, sort_keys=True, allow_nan=False).encode() + b"\n"
