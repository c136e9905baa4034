"""Protocols as YAML: the built-in ones, and users' files."""

from collections.abc import Hashable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from trajecta.errors import UserError, unknown_name
from trajecta.memory.equivalence.protocol import Protocol

MAX_BYTES = 1_000_000
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("protocols").glob("*.yml"))}


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, so the relation NO is not read as false; refuses repeats."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return mapping


def load_protocol(source: str | Path | Protocol | Mapping[str, Any]) -> Protocol:
    """A built-in protocol by its name, the protocol in a YAML file, or one written out."""
    if not isinstance(source, str | Path):
        return Protocol.parse(source, "protocol")
    path = Path(source)
    if source not in BUILT_IN and (isinstance(source, Path) or path.suffix or path.is_file()):
        return _read(path)
    return built_in_protocol(str(source))


@cache
def built_in_protocol(name: str) -> Protocol:
    if name not in BUILT_IN:
        raise unknown_name("protocol", name, BUILT_IN)
    return _read(BUILT_IN[name])


def protocol_text(protocol: Protocol) -> str:
    """The protocol as YAML that `load_protocol` reads back."""
    entries = protocol.model_dump(exclude_none=True)
    return yaml.safe_dump(entries, sort_keys=False, default_flow_style=None, allow_unicode=True)


def _read(path: Path) -> Protocol:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Give a YAML file or one of {', '.join(BUILT_IN)}.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a protocol.")
    try:
        with path.open("rb") as file:
            entries = yaml.load(file, _TextLoader)
    except yaml.reader.ReaderError as error:
        raise UserError(f"{path} is not readable text. Save it as UTF-8. ({error})") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(entries, dict):
        raise UserError(f"{path} must hold the keys classes, categories and stages.")
    return Protocol.parse({"name": path.stem[:100], **entries}, str(path))
