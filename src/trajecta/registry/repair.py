"""Mending a registered version's files from an intact copy with the same digest."""

import json
import tempfile
from hashlib import sha256
from pathlib import Path

from trajecta.bundle.signing import SIGNATURE
from trajecta.bundle.store import MANIFEST, Bundle, DamagedBundleError, read_bundle
from trajecta.errors import UserError
from trajecta.registry.data_sets import COHORT, SITE, SOURCES
from trajecta.registry.ledger import Event, Version
from trajecta.registry.mlflow_models import model_files, model_path, write_model
from trajecta.registry.refs import load
from trajecta.registry.runs import LINEAGE
from trajecta.registry.stamping import stamp_bundle
from trajecta.registry.store import Registry

DESCRIPTION = "MLflow model"  # as a part of a version: MLmodel and the files beside it


def repair(registry: Registry, version: Version, source: Path | None = None) -> list[str]:
    """Mend the version from any copy in or under `source`. Returns the parts that were mended.

    Without `source`, it looks under data/ and at the run's outputs in DVC's cache or remote.
    """
    mended = _mend_from(registry, version, source or registry.workspace / "data")
    if not source and "bundle" in _damaged(registry, version):
        from trajecta.registry.data import open_data

        with open_data(registry.workspace) as data, tempfile.TemporaryDirectory() as scratch:
            for name in version.data.keys() - {*SOURCES, COHORT, SITE}:
                data.restore(version.data[name], Path(scratch, name))
            mended += _mend_from(registry, version, Path(scratch))
    if _damaged_description(registry, version) and "bundle" not in _damaged(registry, version):
        mended += _mend(registry, version, load(registry, version), None)
    _record(registry, version, mended)
    if lacking := _damaged(registry, version):
        raise UserError(
            f"No intact copy of the {' or '.join(lacking)} of {version.ref} was found. Give a "
            f"backup, or a folder that holds the bundle with digest {version.digest[:12]}."
        )
    return mended


def repair_if_damaged(registry: Registry, version: Version, bundle: Bundle) -> list[str]:
    """Mend the version's bundle from one that a run has just made. Returns what was mended."""
    mended = _mend(registry, version, bundle, None)
    _record(registry, version, mended)
    return mended


def companions(version: Version) -> dict[str, tuple[str, str | None]]:
    """For the signature and the card: the path among the run's artifacts, and the SHA-256."""
    return {
        "signature": (f"{version.path}/{SIGNATURE}", version.signature),
        "card": (f"{version.path}.md", version.card),
    }


def hash_of(file: Path) -> str | None:
    """The file's SHA-256, or None if there is no such file."""
    return sha256(file.read_bytes()).hexdigest() if file.is_file() else None


def _damaged(registry: Registry, version: Version) -> list[str]:
    parts = []
    try:
        load(registry, version)
    except DamagedBundleError:
        parts.append("bundle")
    for part, (path, expected) in companions(version).items():
        with registry.fetched(version.run, path) as file:
            parts += [part] * bool(expected and hash_of(file) != expected)
    return parts + [DESCRIPTION] * _damaged_description(registry, version)


def _damaged_description(registry: Registry, version: Version) -> bool:
    for path, expected in model_files(version):
        with registry.fetched(version.run, path) as file:
            if hash_of(file) != expected:
                return True
    return False


def _find_description(version: Version, copy: Bundle, folder: Path | None) -> dict[str, bytes]:
    """MLflow's files by path: from beside the copy, or written again if that gives their hashes."""
    with tempfile.TemporaryDirectory() as scratch:
        write_model(copy, Path(scratch))
        for place in (Path(scratch), *([folder.parent] if folder else [])):
            files = {path: place / Path(path).name for path, _ in model_files(version)}
            if all(hash_of(files[path]) == expected for path, expected in model_files(version)):
                return {path: file.read_bytes() for path, file in files.items()}
    return {}


def _mend_from(registry: Registry, version: Version, source: Path) -> list[str]:
    mended = []
    for folder in sorted(manifest.parent for manifest in source.rglob(MANIFEST)):
        try:
            copy = read_bundle(folder)
        except UserError:
            continue
        mended += _mend(registry, version, copy, folder)
    return mended


def _mend(registry: Registry, version: Version, copy: Bundle, folder: Path | None) -> list[str]:
    if copy.digest not in (version.digest, version.trained):
        return []
    damaged, mended = _damaged(registry, version), []
    if not damaged:
        return []
    if copy.digest != version.digest:
        copy = _as_registered(registry, version, copy)
    with registry.uploading(version.run) as artifacts:
        if "bundle" in damaged and copy.digest == version.digest:
            copy.write(artifacts / version.path)
            mended.append("bundle")
        if folder:
            offered = {"signature": folder / SIGNATURE, "card": Path(f"{folder}.md")}
            for part, (path, expected) in companions(version).items():
                if part in damaged and hash_of(offered[part]) == expected:
                    (artifacts / path).parent.mkdir(parents=True, exist_ok=True)
                    (artifacts / path).write_bytes(offered[part].read_bytes())
                    mended.append(part)
        if DESCRIPTION in damaged and (files := _find_description(version, copy, folder)):
            (artifacts / model_path(version.path)).mkdir(parents=True, exist_ok=True)
            for path, content in files.items():
                (artifacts / path).write_bytes(content)
            mended.append(DESCRIPTION)
    return mended


def _as_registered(registry: Registry, version: Version, trained: Bundle) -> Bundle:
    """A pipeline's output, with the number and lineage that registration gave it."""
    with registry.fetched(version.run, LINEAGE) as file:
        try:
            lineage = json.loads(file.read_bytes())
            return stamp_bundle(trained, version.version, version.run, lineage)
        except (OSError, ValueError, KeyError):
            return trained


def _record(registry: Registry, version: Version, mended: list[str]) -> None:
    if mended:
        reason = f"mended from an intact copy: {', '.join(mended)}"
        registry.append(lambda _: Event("repair", reason, version.name, version.version))
