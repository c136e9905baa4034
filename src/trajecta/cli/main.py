"""The `trajecta` command."""

import errno
import sqlite3
from importlib import import_module
from typing import Any

import click

from trajecta import __version__
from trajecta.cli.destinations import guard
from trajecta.errors import UserError

# Each is a module of this package, holding a command of the same name. A module imports heavy
# libraries inside its functions, which keeps `--help` instant.
COMMANDS = (
    *("init", "check", "add", "simulate", "run"),
    *("predict", "forecast", "explain", "embed", "reconstruct"),
    *("validate", "monitor", "recalibrate", "plan", "protocol"),
    *("models", "audit", "serve", "package", "upgrade", "backup", "restore"),
    *("memory", "equivalence"),
)


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"trajecta.cli.{cmd_name}"), cmd_name)
        guard(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except UserError as error:
            raise Refusal(str(error)) from None
        except Exception as error:
            if trouble := _machine_trouble(error):
                raise Refusal(trouble) from None
            raise


def _machine_trouble(error: BaseException) -> str | None:
    """The message for a failure of the machine. Libraries wrap a full disk in their own errors."""
    cause: BaseException | None = error
    while cause:
        if (isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT)) or (
            getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        ):
            name = getattr(cause, "filename2", None) or getattr(cause, "filename", None)
            where = f" ({name})" if name else ""
            return f"The disk is full{where}. Free some space, and run the command again."
        if isinstance(cause, sqlite3.OperationalError) and "disk I/O" in str(cause):
            return f"A database failed with a {cause}. Check that its disk has free space."
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Predict dementia from longitudinal visits, and simulate memory."""
