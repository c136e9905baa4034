"""The paths that commands write to."""

from pathlib import Path

import click


class Destination(click.Path):
    """The type of every option or argument that names something to write."""


OUTPUT_FILE = Destination(dir_okay=False, path_type=Path)
OUTPUT_FOLDER = Destination(file_okay=False, path_type=Path)
