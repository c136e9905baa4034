"""A folder from which the Bento and the serving image are built: the code, and the bundles.

It is put together from a list, so nothing else in a workspace can enter either of them.
"""

import json
import os
import shutil
import tomllib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from trajecta.atomic import atomic_write
from trajecta.errors import UserError
from trajecta.installation import PACKAGE, TEMPLATE_ROOT
from trajecta.registry.refs import champions, export_bundle

FORMAT_VERSION = 1
CONTENTS = "trajecta-package.json"
BENTOFILE = "bentofile.yaml"


def write_package(refs: Sequence[str], folder: Path, allow_rows: bool) -> list[dict[str, Any]]:
    """Package `refs` or, with none, every champion. Replaces an earlier package, once complete."""
    if folder.exists() and any(folder.iterdir()) and not (folder / CONTENTS).is_file():
        raise UserError(f"{folder} holds other files. Give an empty or new folder.")
    refs = refs or [f"{name}/{live}" for name, live in champions().items()]
    if not refs:
        raise UserError("The registry has no champion to package. Use `trajecta run` first.")
    with atomic_write(folder) as staged:
        models = [_add_bundle(ref, staged / "bundles", allow_rows) for ref in refs]
        _add_code(staged)
        contents = {"format_version": FORMAT_VERSION, "models": models}
        (staged / CONTENTS).write_text(json.dumps(contents, indent=2), encoding="utf-8")
    return models


def build_bento(folder: Path) -> dict[str, str]:
    """Into BentoML's own store, where `bentoml serve` and `bentoml containerize` look."""
    from bentoml.bentos import build_bentofile

    bento = build_bentofile(os.fspath(folder / BENTOFILE), build_ctx=os.fspath(folder))
    return {"tag": str(bento.tag), "path": str(bento.path)}


def _add_bundle(ref: str, bundles: Path, allow_rows: bool) -> dict[str, Any]:
    unnamed = bundles / ".next"
    bundle = export_bundle(ref, unnamed)
    name = bundle.manifest.name
    if bundle.manifest.holds_rows and not allow_rows:
        raise UserError(
            f"{ref} contains its training people's data, and so would the Bento and the image. "
            "Choose another with --model or, if they may hold it, add --allow-training-rows."
        )
    if not name.isidentifier():
        raise UserError(f"{ref} is named {name!r}. A name has only letters, digits and _.")
    if (bundles / name).exists():
        raise UserError(f"Two of the models are named {name}. A package holds one of each name.")
    unnamed.rename(bundles / name)
    return {"name": name, "version": bundle.manifest.version, "digest": bundle.digest}


def _add_code(folder: Path) -> None:
    """The part of a checkout that builds the wheel, from a checkout or from an installed wheel."""
    generated = shutil.ignore_patterns("__pycache__", "template")
    shutil.copytree(PACKAGE, folder / "src/trajecta", ignore=generated)
    project = tomllib.loads((TEMPLATE_ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for name in project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]:
        (folder / name).parent.mkdir(exist_ok=True)
        copy = shutil.copytree if (TEMPLATE_ROOT / name).is_dir() else shutil.copyfile
        copy(TEMPLATE_ROOT / name, folder / name)

    bentofile = yaml.safe_load((folder / BENTOFILE).read_bytes())
    python = bentofile["python"]
    python["packages"] = [f"{name}=={version(name)}" for name in python["packages"]]
    (folder / BENTOFILE).write_text(yaml.safe_dump(bentofile, sort_keys=False), encoding="utf-8")
