"""What every `kedro run` starts with: checks on the configuration, and plain error messages."""

import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog, DatasetError
from kedro.pipeline import Pipeline

from trajecta.errors import UserError
from trajecta.locations import dvc_experiment
from trajecta.workspace.configuration import SECTIONS, check_configuration
from trajecta.workspace.credentials import dataset_failure, read_credentials, require_credentials

# By workspace, with any overrides. Kedro gives `register_pipelines` no other way to learn of those.
CONFIGURATIONS: dict[Path, dict[str, Any]] = {}


class WorkspaceHooks:
    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        self._workspace, self._environment = context.project_path.resolve(), context.env or "local"
        self._in_effect = {section: context.config_loader[section] for section in SECTIONS}
        try:
            is_changed = check_configuration(
                self._workspace, self._in_effect, is_recorded="DVC_STAGE" in os.environ
            )
            self._credentials = read_credentials(self._workspace, self._environment)
        except UserError as error:
            _refuse(error)
        self._is_experiment = is_changed or context.config_loader.runtime_params or dvc_experiment()
        CONFIGURATIONS[self._workspace] = self._in_effect

    @hook_impl
    def after_catalog_created(self, catalog: DataCatalog) -> None:
        """Add the data set `experiment`, which is empty for a run that registers its models."""
        from trajecta.workspace.experiments import describe_experiment

        known = self._workspace, self._in_effect["parameters"]
        catalog["experiment"] = describe_experiment(*known) if self._is_experiment else {}

    @hook_impl
    def before_pipeline_run(self, pipeline: Pipeline) -> None:
        used = {name: self._in_effect["catalog"].get(name) for name in pipeline.datasets()}
        try:
            require_credentials(self._workspace, used, self._environment)
        except UserError as error:
            _refuse(error)

    @hook_impl
    def on_pipeline_error(self, error: Exception) -> None:
        if isinstance(error, DatasetError):
            error = dataset_failure(error, self._credentials)
        if isinstance(error, UserError):
            _refuse(error)


def _refuse(error: UserError) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    raise SystemExit(2) from None
