"""Checks on a workspace's configuration, made before any stage runs."""

import tomllib
from pathlib import Path
from typing import Any

from kedro.config import OmegaConfigLoader
from omegaconf.errors import OmegaConfBaseException
from pydantic import Field, field_validator
from yaml import YAMLError

from trajecta.errors import UserError
from trajecta.locations import FORMAT_VERSION
from trajecta.options import Name, Options

SECTIONS = ("parameters", "catalog")


class _Outline(Options):
    """The top level of the parameters. Each stage validates what lies under its own keys."""

    cohort: object
    tasks: object
    split: object
    models: dict[Name, dict[str, Any]] = Field(min_length=1)
    selection: object
    report: object
    memory: object
    equivalence: object

    @field_validator("models")
    @classmethod
    def _check_models(cls, models: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for name, entry in models.items():
            if "family" not in entry:
                raise ValueError(f"{name} needs a family, as in `{name}: {{family: ensemble}}`")
            if name == "blend":
                raise ValueError("the name blend is taken; selection.blend lists its members")
        return models


def workspace_format(workspace: Path) -> int:
    """The workspace's format version. One that this release does not know is refused."""
    file = workspace / "pyproject.toml"
    try:
        project = tomllib.loads(file.read_text(encoding="utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not valid TOML: {error}.") from None
    version: int = project.get("tool", {}).get("trajecta", {}).get("workspace_format", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise UserError(f"{workspace} was made by a later release. Upgrade Trajecta.")
    return version


def require_current_format(workspace: Path) -> None:
    if workspace_format(workspace) < FORMAT_VERSION:
        raise UserError(
            f"{workspace} was made by an earlier release. Run `trajecta upgrade` there first. It "
            "keeps your parameters, data and models."
        )


def read_configuration(workspace: Path, environment: str = "base") -> dict[str, Any]:
    """The parameters and the catalog, with conf/`environment` laid over conf/base."""
    require_current_format(workspace)
    (workspace / "conf" / environment).mkdir(exist_ok=True)  # git keeps no empty folders
    loader = OmegaConfigLoader(workspace / "conf", base_env="base", default_run_env=environment)
    try:
        return {section: loader[section] for section in SECTIONS}
    except (YAMLError, OmegaConfBaseException, ValueError) as error:
        raise UserError(f"The configuration in {workspace / 'conf'} is invalid: {error}") from None


def model_names(workspace: Path) -> list[str]:
    """The names under `models:`, once the top level of the parameters has been checked."""
    parameters = read_configuration(workspace)["parameters"]
    return list(_Outline.parse(parameters, "parameters").models)


def require_versioned(workspace: Path, in_effect: dict[str, Any]) -> None:
    """Refuse configuration that DVC and git cannot see, as no lineage could account for it."""
    versioned = read_configuration(workspace)
    _Outline.parse(versioned["parameters"], "parameters")
    overridden = [
        f"{section}: {key}"
        for section in SECTIONS
        for key in sorted({*in_effect[section], *versioned[section]})
        if in_effect[section].get(key) != versioned[section].get(key)
    ]
    if overridden:
        raise UserError(
            f"conf/local or the command line overrides {', '.join(overridden)}. A result made that "
            "way could not be traced or reproduced. Move the change to conf/base, and keep "
            "conf/local for credentials."
        )
