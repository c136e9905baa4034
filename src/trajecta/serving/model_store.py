"""Bundles in BentoML's model store, from which a Bento takes its models."""

import atexit
import json
import re
import shutil
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import Any

from trajecta.bundle.store import SIGNATURE, Bundle
from trajecta.errors import UserError

CONTENTS = "trajecta-package.json"  # lists the models of a package, and of its Bento
BUNDLE = "bundle"  # BentoML keeps a file of its own beside it


def tag_for(bundle: Bundle, folder: Path) -> str:
    """`NAME:VERSION-HASH`. The hash tells apart two studies' versions, and a signed copy."""
    name = re.sub(r"[^a-z0-9]+", "_", bundle.manifest.name.lower())[:63].strip("_") or "model"
    digest = bundle.digest
    if (folder / SIGNATURE).exists():
        digest = sha256((folder / SIGNATURE).read_bytes()).hexdigest()
    return f"{name}:{bundle.manifest.version or 'unregistered'}-{digest[:12]}"


def store_bundle(folder: Path, model: dict[str, Any]) -> None:
    """Add the bundle in `folder` to the store, unless it has that `model["tag"]` already."""
    import bentoml

    try:
        bentoml.models.get(model["tag"])
    except bentoml.exceptions.NotFound:
        labels = {"version": model["version"] or "unregistered"}
        with bentoml.models.create(
            model["tag"], labels=labels, metadata={"digest": model["digest"]}
        ) as stored:
            shutil.copytree(folder, Path(stored.path, BUNDLE))


def served_folder(chosen: Path | None) -> Path:
    """The folder of bundles to serve: the `chosen` one, or else links to the Bento's models."""
    import bentoml

    # To a Bento, `bundles` means its own, wherever BentoML keeps them.
    is_own = chosen is None or (chosen == Path("bundles") and not chosen.exists())
    if not (is_own and Path(CONTENTS).exists()):
        if chosen is None:
            raise UserError("Set TRAJECTA_BUNDLES to a folder of bundles, or use `trajecta serve`.")
        return chosen
    atexit.register(shutil.rmtree, links := tempfile.mkdtemp(), ignore_errors=True)
    for model in json.loads(Path(CONTENTS).read_bytes())["models"]:
        stored = Path(bentoml.models.get(model["tag"]).path, BUNDLE)
        Path(links, model["name"]).symlink_to(stored)
    return Path(links)
