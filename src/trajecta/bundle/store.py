"""A bundle on disk: a folder of files, and a manifest that holds their hashes."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trajecta.errors import UserError
from trajecta.overwriting import digest_of, is_forced, replace_folder

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SIGNATURE = "model.sig"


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

    @property
    def ref(self) -> str:
        """NAME/VERSION once it is registered, and until then its name."""
        return f"{self.name}/{self.version}" if self.version else self.name


@dataclass(frozen=True)
class Bundle:
    """A manifest and its files, held in memory so that what was verified is what runs."""

    manifest: Manifest
    files: Mapping[str, bytes]
    digest: str  # SHA-256 of manifest.json, and so of every file

    def session(self, graph: str, threads: int = 1) -> "InferenceSession":
        """An onnxruntime session for the file named `graph`."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(
            self.files[graph], options, providers=["CPUExecutionProvider"]
        )

    def write(self, folder: Path, force: bool = False) -> None:
        """Write the bundle to `folder`, which is new, empty or holds an earlier version of it.

        One registered bundle may also replace another, which the registry still holds. With
        `force`, any bundle is replaced and any other files in the folder stay.
        """
        force, new, old = force or is_forced(folder), self.manifest, _entries(folder)
        if old and not force:
            is_earlier = (old["kind"], old["name"], old.get("version")) == (
                new.kind,
                new.name,
                None,
            )
            if not (old.get("version") if new.version else is_earlier):
                raise UserError(
                    f"{folder} holds another bundle, {old['name']} ({old['kind']}). Give an empty "
                    "or new folder, or add --force to replace it."
                )
        with replace_folder(folder, bundle_files(folder), MANIFEST, force) as staged:
            for name, content in self.files.items():
                (staged / name).write_bytes(content)
            (staged / MANIFEST).write_bytes(_manifest_bytes(self.manifest, self.files))


def make_bundle(manifest: Manifest, files: Mapping[str, bytes]) -> Bundle:
    """A bundle of `files`, with the digest that it will have on disk."""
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


def bundle_files(folder: Path) -> dict[str, str | None]:
    """The SHA-256 that each file of the bundle in `folder` should have. Empty without a bundle."""
    if not (entries := _entries(folder)):
        return {}
    return {**entries["files"], **{own: digest_of(folder / own) for own in (MANIFEST, SIGNATURE)}}


def _entries(folder: Path) -> dict[str, Any]:
    """The manifest's fields. Empty if it is absent, damaged or some other program's."""
    try:
        entries: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        entries["files"] = dict(entries["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    return entries if entries.keys() >= {"kind", "name", "contract", "format_version"} else {}


def _manifest_bytes(manifest: Manifest, files: Mapping[str, bytes]) -> bytes:
    hashes = {name: sha256(content).hexdigest() for name, content in files.items()}
    entries = {**asdict(manifest), "files": hashes}
    return json.dumps(entries, indent=2, sort_keys=True, allow_nan=False).encode() + b"\n"
