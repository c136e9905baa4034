"""Reading a workspace's configuration, and the checks made on it before any stage runs."""

import tomllib
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from omegaconf.errors import OmegaConfBaseException
from pydantic import Field, field_validator
from yaml import YAMLError

from trajecta.errors import UserError
from trajecta.locations import FORMAT_VERSION, PIPELINES
from trajecta.options import Name, Options
from trajecta.workspace.credentials import ConfigLoader, require_named_credentials

SECTIONS = ("parameters", "catalog")


class _Outline(Options):
    """The top level of the parameters. Each stage validates what lies under its own keys."""

    cohort: object
    tasks: object
    split: object
    models: dict[Name, dict[str, Any]] = Field(min_length=1)
    selection: object
    report: object
    memory: object = None
    equivalence: object = None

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
    loader = ConfigLoader(workspace / "conf", base_env="base", default_run_env=environment)
    try:
        return {section: loader[section] for section in SECTIONS}
    except (YAMLError, OmegaConfBaseException, ValueError) as error:
        raise UserError(f"The configuration in {workspace / 'conf'} is invalid: {error}") from None


def own_pipeline_names(workspace: Path) -> list[str]:
    """The modules in the workspace's pipelines/ folder, less those whose name starts with `_`."""
    names = (module.name for module in iter_modules([workspace / PIPELINES]))
    return [name for name in names if not name.startswith("_")]


def check_parameters(workspace: Path, parameters: dict[str, Any]) -> None:
    """Check the top level. A pipeline of the workspace's own may have a section of its name."""
    own = set(own_pipeline_names(workspace)).difference(_Outline.model_fields)
    ours = {key: section for key, section in parameters.items() if key not in own}
    _Outline.parse(ours, "parameters")


def check_configuration(workspace: Path, in_effect: dict[str, Any], is_recorded: bool) -> bool:
    """Whether conf/local or the command line overrides a parameter.

    That is refused if DVC records the run (`is_recorded`), as DVC would file the results under the
    values in conf/base. Overriding the catalog is always refused.
    """
    versioned = read_configuration(workspace)
    check_parameters(workspace, in_effect["parameters"])
    require_named_credentials(in_effect["catalog"])
    parameters, entries = (
        ", ".join(key for key in sorted({*now, *base}) if now.get(key) != base.get(key))
        for now, base in ((in_effect[section], versioned[section]) for section in SECTIONS)
    )
    if entries:
        raise UserError(
            f"conf/local overrides catalog: {entries}. A result made that way could not be traced. "
            "Move the entry to conf/base, and keep conf/local for credentials."
        )
    if parameters and is_recorded:
        raise UserError(
            f"conf/local overrides parameters: {parameters}, which DVC cannot see. Move the change "
            "to conf/base, or try it as an experiment with `kedro run` or `dvc exp run -S`."
        )
    return bool(parameters)
