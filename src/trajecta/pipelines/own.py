"""A workspace's own pipelines: each module in its pipelines/ folder has a `create_pipeline`."""

import sys
from collections.abc import Collection
from importlib import import_module, invalidate_caches
from pathlib import Path

from kedro.pipeline import Pipeline

from trajecta.errors import UserError
from trajecta.locations import PIPELINES
from trajecta.workspace.configuration import own_pipeline_names


def own_pipelines(workspace: Path, taken: Collection[str]) -> dict[str, Pipeline]:
    """By the name of their module, which may be none of `taken`."""
    if not (names := own_pipeline_names(workspace)):
        return {}
    # Afresh, as this process may have imported another workspace's, or an earlier edit.
    for module in [module for module in sys.modules if module.partition(".")[0] == PIPELINES]:
        del sys.modules[module]
    sys.path[:] = [str(workspace), *(place for place in sys.path if place != str(workspace))]
    invalidate_caches()
    found = {}
    for name in names:
        where = f"{PIPELINES}/{name}"
        if name in taken:
            raise UserError(f"{where} has the name of one of Trajecta's pipelines. Rename it.")
        try:
            found[name] = Pipeline([import_module(f"{PIPELINES}.{name}").create_pipeline()])
        except Exception as error:
            raise UserError(
                f"{where} gave no pipeline: {type(error).__name__}: {error}. It needs a function "
                "create_pipeline or, if it is a helper, a name that starts with _."
            ) from None
    return found
