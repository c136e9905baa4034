"""Finding the workspace: the folder that holds a study's conf/, data/ and dvc.yaml."""

import os
from pathlib import Path

from trajecta.errors import UserError

FORMAT_VERSION = 2
PARAMETERS = Path("conf/base/parameters.yml")
CATALOG = Path("conf/base/catalog.yml")
FAMILIES = "families"  # the package of a workspace's own model families
PIPELINES = "pipelines"  # the package of its own Kedro pipelines


def find_workspace() -> Path:
    """The current folder or its nearest parent that is a workspace."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PARAMETERS).is_file() and (folder / "dvc.yaml").is_file():
            return folder
    raise UserError(
        f"{Path.cwd()} is not in a Trajecta workspace. Change to one, or make one with "
        "`trajecta init DIR`."
    )


def dvc_experiment() -> str | None:
    """The name of the experiment, while `dvc exp run` runs a stage."""
    return os.environ.get("DVC_EXP_NAME")


def home_workspace(workspace: Path) -> Path:
    """The workspace that holds the registry, the withdrawals and the credentials.

    DVC runs a queued experiment in a copy of git's files, which has none of these.
    """
    return Path(os.environ["DVC_ROOT"]) if dvc_experiment() else workspace
