"""A user's own mapping file, checked."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from trajecta.errors import UserError
from trajecta.options import Options
from trajecta.reading.files import read_bytes
from trajecta.reading.mapping import CANONICAL, Format, format_from


class _MappingFile(Options):
    mapping: Format


def read_mapping(path: Path, recognised: str = CANONICAL) -> Format:
    """`recognised` is the built-in format that the study's header shows."""
    try:
        entries = yaml.load(read_bytes(path), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(entries, dict):
        raise UserError(f"{path} is not a mapping file: it needs `columns` or `extends`.")
    return checked_mapping({"name": path.stem} | entries, recognised, str(path))


def checked_mapping(entries: dict[str, Any], recognised: str, where: str) -> Format:
    """The format that a mapping's keys describe. Errors start with `where`."""
    try:
        format = format_from(entries, recognised)
    except UserError as error:
        raise UserError(f"{where}: {error}") from None
    return _MappingFile.parse({"mapping": asdict(format)}, where).mapping
