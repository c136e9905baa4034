"""`dvc repro`, with the checks that DVC cannot make."""

import json
import logging
import os
import sysconfig
from contextlib import chdir
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.stage.exceptions import StageCmdFailedError

from trajecta.errors import UserError
from trajecta.workspace.configuration import read_configuration, require_versioned
from trajecta.workspace.scaffold import link_code
from trajecta.workspace.staleness import outdate_stages


def reproduce(workspace: Path) -> dict[str, Any]:
    """Run what is out of date. Returns the stages that ran, and the workspace's results."""
    configuration = read_configuration(workspace, "local")
    require_versioned(workspace, configuration)
    link_code(workspace)
    outdate_stages(workspace)
    # Stages call `kedro`, which must be this installation's even if it is not on the PATH.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with chdir(workspace), Repo() as repo:
            repo.scm_context.quiet = True
            # Without the run cache, going back to earlier settings registers their model again.
            stages = repo.reproduce(run_cache=False)
    except DvcException as error:
        if isinstance(error.__cause__, StageCmdFailedError):
            raise UserError(f"{error}. Finished stages are kept for the next run.") from None
        raise UserError(": ".join(str(part) for part in (error, error.__cause__) if part)) from None
    paths = {name: entry.get("filepath") for name, entry in configuration["catalog"].items()}
    return {
        "stages": [stage.addressing for stage in stages],
        "report": str(workspace / paths["report"]),
        **{
            name: json.loads((workspace / paths[name]).read_bytes())
            for name in ("metrics", "registrations")
        },
    }
