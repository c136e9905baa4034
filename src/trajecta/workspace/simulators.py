"""A study has a simulator's stage only while it has that simulator's parameters."""

from pathlib import Path
from typing import Any

from trajecta.installation import TEMPLATE_ROOT
from trajecta.locations import PARAMETERS
from trajecta.registry.data_sets import MEMORY_STAGES, data_paths
from trajecta.workspace.yaml_files import editing, read_document

SIMULATORS = tuple(MEMORY_STAGES.values())


def parameter_sections(workspace: Path) -> set[str]:
    """The top-level keys of the parameter files."""
    files = (workspace / PARAMETERS.parent).glob("parameters*.y*ml")
    return {key for file in files for key in read_document(file)}


def match_simulators(stages: dict[str, Any], sections: set[str]) -> None:
    """Add or remove the simulators in the `stages` of dvc.yaml, to match the parameters."""
    for name in SIMULATORS:
        bundle = f"${{{name}_bundle.filepath}}"
        needed = stages.get("register", {}).get("deps", [])
        if name in sections and name not in stages:
            stages[name] = read_document(TEMPLATE_ROOT / "dvc.yaml")["stages"][name]
            needed.insert(len(needed) - 1, bundle)
        elif name in stages and name not in sections:
            del stages[name]
            if bundle in needed:
                needed.remove(bundle)


def update_simulator_stages(workspace: Path) -> None:
    """Apply `match_simulators` to the workspace's dvc.yaml."""
    with editing(workspace / "dvc.yaml") as document:
        before = set(stages := document.get("stages", {}))
        match_simulators(stages, parameter_sections(workspace))
        if before != set(stages):  # DVC does not count a lost dependency as a change
            data_paths(workspace)["registrations"].unlink(missing_ok=True)
