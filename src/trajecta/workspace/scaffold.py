"""A new workspace, copied from the project's own configuration."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from trajecta.errors import UserError
from trajecta.installation import TEMPLATE_ROOT
from trajecta.locations import FORMAT_VERSION, PARAMETERS
from trajecta.registry.data_sets import RAW, data_paths
from trajecta.workspace.simulators import SIMULATORS, update_simulator_stages
from trajecta.workspace.yaml_files import editing, replace_section

TEMPLATES = ("conf/base", "conf/logging.yml", "dvc.yaml", ".dvcignore", ".gitignore", ".telemetry")
PYPROJECT = f"""\
[tool.kedro]
package_name = "trajecta"
project_name = "Trajecta"
kedro_init_version = "1.7.0"
source_dir = "."

[tool.trajecta]
workspace_format = {FORMAT_VERSION}
"""


def create_workspace(
    folder: Path, files: dict[str, Path], parameters: dict[str, Any], simulators: bool = True
) -> None:
    """Make `folder` with `files` as its raw data and `parameters` in place of the defaults."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Give a new or empty folder.")
    if any(folder.resolve().is_relative_to(file.resolve()) for file in files.values()):
        raise UserError(f"{folder} lies inside the data that it would copy. Put it elsewhere.")
    if not shutil.which("git"):
        raise UserError("A workspace is versioned with git, which is not installed. Install it.")
    for name in (*TEMPLATES, ".dvc/config", ".dvc/.gitignore"):
        copy_contents(TEMPLATE_ROOT / name, folder / name)
    (folder / "pyproject.toml").write_text(PYPROJECT, encoding="utf-8")
    (folder / "conf/local").mkdir()
    (folder / "conf/local/.gitkeep").touch()
    with editing(folder / PARAMETERS) as document:
        for name, section in parameters.items():
            replace_section(document, name, section)
    if not simulators:
        for name in SIMULATORS:
            (folder / PARAMETERS).with_stem(f"parameters_{name}").unlink()
        update_simulator_stages(folder)

    raw = data_paths(folder)[RAW]
    raw.mkdir(parents=True)
    for name, original in files.items():
        copy_contents(original, raw / name)
    _git(folder, "init", "--initial-branch=main")
    _track(folder, raw)
    _git(folder, "add", ".")
    has_identity = _git(folder, "config", "--default=", "user.email")
    identity = () if has_identity else ("-c", "user.name=trajecta", "-c", "user.email=")
    _git(folder, *identity, "commit", "--message=Start a Trajecta workspace")


def copy_contents(source: Path, target: Path) -> None:
    """Copy a file or folder without its permissions, so that the copy is never read-only."""
    if source.is_dir():
        for child in source.iterdir():
            copy_contents(child, target / child.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _track(folder: Path, raw: Path) -> None:
    from dvc.repo import Repo

    with Repo(str(folder)) as repo:
        repo.scm_context.quiet = True
        repo.add(str(raw.absolute()))


def _git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"git failed in {folder}: {done.stderr.strip()}")
    return done.stdout.strip()
