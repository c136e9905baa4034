"""The paths that commands write to, and the one rule for overwriting.

A command may replace its own earlier output, and anything else only with --force. It never writes
over its inputs, a study's data or a workspace's records.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Any

import click

from trajecta.cli.receipts import first_other_file, is_own_file, receipts_for
from trajecta.errors import UserError
from trajecta.overwriting import FORCED, holds_other_files
from trajecta.workspace.protection import refuse_protected

FORCE_HELP = "Write over what is not this command's own output. Never over inputs or records."


class Destination(click.Path):
    """The type of every option or argument that names something to write."""


OUTPUT_FILE = Destination(dir_okay=False, readable=False, path_type=Path)
OUTPUT_FOLDER = Destination(file_okay=False, path_type=Path)


def guard(command: click.Command) -> None:
    """Apply the rule to `command` and its subcommands, and give --force to those that write."""
    for subcommand in getattr(command, "commands", {}).values():
        guard(subcommand)
    names = [str(each.name) for each in command.params if isinstance(each.type, Destination)]
    callback = command.callback
    if not names or callback is None or hasattr(callback, "is_guarded"):
        return
    takes_force = any(each.name == "force" for each in command.params)
    if not takes_force:
        command.params.append(click.Option(["--force"], is_flag=True, help=FORCE_HELP))

    @wraps(callback)
    def guarded(**values: Any) -> Any:
        force = values["force"] if takes_force else values.pop("force")
        context = click.get_current_context()
        writer = context.command_path.removeprefix(context.find_root().command_path).strip()
        outputs = [Path(path) for name in names for path in _each(values[name])]
        inputs = [*_inputs([value for name, value in values.items() if name not in names])]
        resolved = tuple(path.resolve() for path in outputs)
        if len(set(resolved)) < len(outputs):
            raise UserError("Two outputs have one path. Give each its own.")
        with ExitStack() as stack:
            for path in outputs:
                refuse_protected(path, inputs)
                if not force:
                    _refuse_others(path, writer)
                stack.enter_context(receipts_for(path.resolve(), writer))
            stack.callback(FORCED.reset, FORCED.set(resolved if force else ()))
            return callback(**values)

    vars(guarded)["is_guarded"] = True
    command.callback = guarded


def _refuse_others(path: Path, writer: str) -> None:
    if path.is_dir():
        if name := first_other_file(path.resolve()):
            raise holds_other_files(path, name)
    elif path.exists() and not is_own_file(path.resolve(), writer):
        raise UserError(
            f"{path} exists already, and is not as `trajecta {writer}` left it. Give another "
            "name, or add --force to replace it."
        )


def _inputs(values: list[Any]) -> Iterator[Path | str]:
    """The paths among a command's values. Text counts if it names a file or a bundle's folder."""
    for value in (each for given in values for each in _each(given)):
        if isinstance(value, Path):
            yield value
            if value.suffix == ".bed":  # PLINK's genotypes are three files
                yield from (value.with_suffix(".bim"), value.with_suffix(".fam"))
        # Unlike pathlib, os.path accepts text that is too long to be a name.
        elif isinstance(value, str) and any(map(os.path.isfile, (value, f"{value}/manifest.json"))):
            yield value


def _each(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else () if value is None else (value,)
