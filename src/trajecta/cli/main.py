"""The `trajecta` command."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import click

from trajecta import __version__
from trajecta.errors import UserError

# Each is a module of this package, holding a command of the same name. A module imports heavy
# libraries inside its functions, which keeps `--help` instant.
_NAMES = """
    init check add simulate run predict forecast explain embed reconstruct validate monitor
    recalibrate plan protocol models audit serve package upgrade backup restore memory equivalence
"""
COMMANDS = tuple(name for name in _NAMES.split() if find_spec(f"trajecta.cli.{name}"))


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"trajecta.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise Refusal(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise Refusal(f"{error.filename}: {error.strerror}.") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Predict dementia from longitudinal visits, and simulate memory."""
