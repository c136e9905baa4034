"""Bringing a workspace to this release's format.

The target is whatever `trajecta init` would make today, so a new stage, data set or section of
parameters needs no code here. Only a parameter that is renamed or dropped would.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trajecta.atomic import atomic_write
from trajecta.installation import TEMPLATE_ROOT
from trajecta.locations import CATALOG, FORMAT_VERSION
from trajecta.registry.store import STATE
from trajecta.workspace.configuration import workspace_format
from trajecta.workspace.simulators import SIMULATORS, match_simulators, parameter_sections
from trajecta.workspace.yaml_files import as_text, read_document

STAGES = Path("dvc.yaml")
PROJECT = Path("pyproject.toml")
# Format 1 reached Trajecta's source through this link, and this variable of dvc.yaml.
CODE_LINK, CODE_VARIABLE = Path("src/trajecta"), "code"


def upgrade_workspace(workspace: Path) -> dict[str, Any]:
    """Rewrite what Trajecta owns, and add what is new. Returns the formats and the files changed.

    Data, the registry, and every parameter and path that the user has are left as they are.
    """
    before = workspace_format(workspace)
    texts = {
        STAGES: _stages(workspace),
        CATALOG: _catalog(workspace),
        **dict(_parameters(workspace)),
        **{Path(name): _ignored(workspace, name) for name in (".gitignore", ".dvcignore")},
        PROJECT: _project(workspace),  # last, so that an interrupted upgrade is asked for again
    }
    changed = [name for name, text in texts.items() if text != _read(workspace / name)]
    originals = workspace / STATE / f"format-{before}"
    if (link := workspace / CODE_LINK).is_symlink():
        link.unlink()
        if not any(link.parent.iterdir()):
            link.parent.rmdir()
    for name in changed:
        if (workspace / name).exists():
            with atomic_write(originals / name, overwrite=False) as staged:
                shutil.copyfile(workspace / name, staged)
        with atomic_write(workspace / name) as staged:
            staged.write_text(texts[name], "utf-8", "surrogateescape")
    return {
        "from": before,
        "to": FORMAT_VERSION,
        "changed": [name.as_posix() for name in changed],
        "originals": str(originals) if changed else None,
    }


def _stages(workspace: Path) -> str:
    """This release's stages, followed by the user's own stages, variables and sections."""
    new, old = (read_document(root / STAGES) for root in (TEMPLATE_ROOT, workspace))
    for name, stage in old.get("stages", {}).items():
        new["stages"].setdefault(name, stage)
        if deps := stage.get("do", stage).get("deps"):
            for source in [dep for dep in deps if str(dep).startswith(f"${{{CODE_VARIABLE}}}/")]:
                deps.remove(source)
    match_simulators(new["stages"], parameter_sections(workspace))
    known = [*new["vars"], {CODE_VARIABLE: CODE_LINK.as_posix()}]
    new["vars"].extend(entry for entry in old.get("vars", []) if entry not in known)
    for name, section in old.items():
        new.setdefault(name, section)
    return as_text(new)


def _catalog(workspace: Path) -> str:
    """The user's catalog, with the data sets and arguments that it lacks, and our classes."""
    catalog = read_document(workspace / CATALOG)
    before = as_text(catalog)
    for name, entry in read_document(TEMPLATE_ROOT / CATALOG).items():
        own = catalog.setdefault(name, entry)
        if isinstance(own, dict) and str(own.get("type")).startswith(("trajecta.", entry["type"])):
            own["type"] = entry["type"]
            for position, (key, value) in enumerate(entry.items()):
                if key not in own:  # never last, where the next entry's comment hangs
                    own.insert(min(position, len(own) - 1), key, value)  # type: ignore[attr-defined]
    return _read(workspace / CATALOG) if as_text(catalog) == before else as_text(catalog)


def _parameters(workspace: Path) -> Iterator[tuple[Path, str]]:
    """Each parameter file, with the default of any section that the workspace lacks appended."""
    folder = CATALOG.parent
    present = {*parameter_sections(workspace), *SIMULATORS}  # which a study may have left out
    for template in sorted((TEMPLATE_ROOT / folder).glob("parameters*.yml")):
        name, defaults = folder / template.name, read_document(template)
        missing = {key: section for key, section in defaults.items() if key not in present}
        if (workspace / name).exists() and missing:
            yield name, f"{_read(workspace / name).rstrip()}\n\n{as_text(missing)}"
        elif missing:
            yield name, _read(template) if len(missing) == len(defaults) else as_text(missing)


def _ignored(workspace: Path, name: str) -> str:
    own = _read(workspace / name).splitlines()
    rules = [line for line in _read(TEMPLATE_ROOT / name).splitlines() if line[:1] not in "#"]
    return "\n".join([*own, *(rule for rule in rules if rule not in own), ""])


def _project(workspace: Path) -> str:
    line = f"workspace_format = {FORMAT_VERSION}"
    text, found = re.subn(r"workspace_format\s*=\s*\d+", line, _read(workspace / PROJECT))
    return text if found else f"{text}\n[tool.trajecta]\n{line}\n"


def _read(file: Path) -> str:
    return file.read_text("utf-8", "surrogateescape") if file.exists() else ""
