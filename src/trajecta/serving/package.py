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

from trajecta.errors import UserError
from trajecta.installation import PACKAGE, TEMPLATE_ROOT
from trajecta.overwriting import contents, digest_of, is_forced, replace_folder
from trajecta.registry.refs import champions, export_bundle
from trajecta.serving.model_store import CONTENTS, store_bundle, tag_for

FORMAT_VERSION = 2
BENTOFILE = "bentofile.yaml"


def write_package(
    refs: Sequence[str], folder: Path, allow_rows: bool, force: bool = False
) -> list[dict[str, Any]]:
    """Package `refs` or, with none, every champion. Returns each model's identity.

    An earlier package in `folder` is replaced. Other files there are an error or, with `force`,
    stay where they are.
    """
    refs = refs or [f"{name}/{live}" for name, live in champions().items()]
    if not refs:
        raise UserError("The registry has no champion to package. Use `trajecta run` first.")
    force = force or is_forced(folder)
    with replace_folder(folder, package_files(folder), CONTENTS, force) as staged:
        models = [_add_bundle(ref, staged / "bundles", allow_rows) for ref in refs]
        _add_code(staged, [model["tag"] for model in models])
        files = {name: digest_of(staged / name) for name in contents(staged)}
        index = {"format_version": FORMAT_VERSION, "models": models, "files": files}
        (staged / CONTENTS).write_text(json.dumps(index, indent=2), encoding="utf-8")
    return models


def package_files(folder: Path) -> dict[str, str | None]:
    """The SHA-256 that each file of the package in `folder` should have. Empty without one."""
    try:
        index = json.loads((folder / CONTENTS).read_bytes())
        files = _format_1_files(folder, index) if index["format_version"] == 1 else index["files"]
        return {**files, CONTENTS: digest_of(folder / CONTENTS)}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _format_1_files(folder: Path, index: dict[str, Any]) -> dict[str, str | None]:
    """Format 1 lists no files. Its index was written last, so a newer file is the user's work."""
    bundles = (f"bundles/{model['name']}" for model in index["models"])
    places = tuple(f"{name}/" for name in ("src/trajecta", *bundles, *_template_names(folder)))
    written = (folder / CONTENTS).stat().st_mtime
    return {
        name: digest_of(folder / name) if (folder / name).lstat().st_mtime <= written else None
        for name in contents(folder)
        if f"{name}/".startswith(places)
    }


def build_bento(folder: Path) -> dict[str, str]:
    """Put a package's bundles in BentoML's model store, and build its Bento there from them.

    Returns the Bento's tag and path.
    """
    from bentoml.bentos import build_bentofile

    for model in json.loads((folder / CONTENTS).read_bytes())["models"]:
        store_bundle(folder / "bundles" / model["name"], model)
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
    number, tag = bundle.manifest.version, tag_for(bundle, bundles / name)
    return {"name": name, "version": number, "digest": bundle.digest, "tag": tag}


def _template_names(root: Path) -> list[str]:
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
    return list(project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"])


def _add_code(folder: Path, tags: list[str]) -> None:
    """The part of a checkout that builds the wheel, from a checkout or from an installed wheel."""
    generated = shutil.ignore_patterns("__pycache__", "template")
    shutil.copytree(PACKAGE, folder / "src/trajecta", ignore=generated)
    for name in _template_names(TEMPLATE_ROOT):
        (folder / name).parent.mkdir(exist_ok=True)
        copy = shutil.copytree if (TEMPLATE_ROOT / name).is_dir() else shutil.copyfile
        copy(TEMPLATE_ROOT / name, folder / name)

    bentofile = yaml.safe_load((folder / BENTOFILE).read_bytes())
    python, bentofile["models"] = bentofile["python"], tags
    python["packages"] = [f"{name}=={version(name)}" for name in python["packages"]]
    (folder / BENTOFILE).write_text(yaml.safe_dump(bentofile, sort_keys=False), encoding="utf-8")
