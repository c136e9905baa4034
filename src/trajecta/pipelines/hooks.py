"""Checks on the configuration, and plain error messages, for every `kedro run`."""

import sys
from typing import NoReturn

from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl

from trajecta.errors import UserError
from trajecta.workspace.configuration import SECTIONS, require_versioned


class WorkspaceHooks:
    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        in_effect = {section: context.config_loader[section] for section in SECTIONS}
        try:
            require_versioned(context.project_path, in_effect)
        except UserError as error:
            _refuse(error)

    @hook_impl
    def on_pipeline_error(self, error: Exception) -> None:
        for cause in (error, error.__cause__):  # Kedro wraps what a dataset raises
            if isinstance(cause, UserError):
                _refuse(cause)


def _refuse(error: UserError) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    raise SystemExit(2)
