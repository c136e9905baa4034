"""The folder that the service reads: one subfolder a model."""

from pathlib import Path

from trajecta.bundle.signing import verify_signature
from trajecta.bundle.store import MANIFEST, Bundle, read_bundle
from trajecta.errors import UserError


def bundle_folders(folder: Path) -> list[Path]:
    """The subfolders, without the hidden ones, which are still being written."""
    return sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")


def read_trusted(folder: Path, public_key: Path | None) -> Bundle:
    """Load a bundle, checking its files and, if there is a key, its signature."""
    folder = folder.resolve()  # a link may move to another version meanwhile
    return verify_signature(folder, public_key) if public_key else read_bundle(folder)


def require_bundles(folder: Path) -> list[Path]:
    """Like `bundle_folders`, but a `UserError` if there is none."""
    if (folder / MANIFEST).exists():
        raise UserError(f"{folder} is one bundle. Serve it with --model, or give its parent.")
    if not (found := bundle_folders(folder)):
        raise UserError(
            f"{folder} holds no bundles. Add one with `trajecta models export REF {folder}/NAME`."
        )
    return found
