"""Kedro's project settings."""

from trajecta.pipelines.hooks import WorkspaceHooks
from trajecta.workspace.credentials import ConfigLoader

HOOKS = (WorkspaceHooks(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
CONFIG_LOADER_CLASS = ConfigLoader
CONFIG_LOADER_ARGS = {"base_env": "base", "default_run_env": "local"}
