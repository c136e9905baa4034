"""A user's own mapping file, checked."""

from dataclasses import asdict
from pathlib import Path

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
    try:
        format = format_from({"name": path.stem} | entries, recognised)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return _MappingFile.parse({"mapping": asdict(format)}, str(path)).mapping
