"""Finding the workspace: the folder that holds a study's conf/, data/ and dvc.yaml."""

from pathlib import Path

from trajecta.errors import UserError

FORMAT_VERSION = 2
PARAMETERS = Path("conf/base/parameters.yml")
CATALOG = Path("conf/base/catalog.yml")
FAMILIES = "families"  # the package of a workspace's own model families


def find_workspace() -> Path:
    """The current folder or its nearest parent that is a workspace."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PARAMETERS).is_file() and (folder / "dvc.yaml").is_file():
            return folder
    raise UserError(
        f"{Path.cwd()} is not in a Trajecta workspace. Change to one, or make one with "
        "`trajecta init DIR`."
    )
