"""Changing a workspace's YAML files without losing their comments."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.tokens import CommentToken

from trajecta.atomic import atomic_write
from trajecta.errors import UserError


def read_document(path: Path) -> Any:
    """The file's top-level mapping, with its comments attached."""
    try:
        document = _round_trip().load(path.read_bytes()) or CommentedMap()
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise UserError(f"{path} must be a mapping, with lines such as `name: value`.")
    return document


def as_text(document: Any) -> str:
    stream = io.StringIO()
    _round_trip().dump(document, stream)
    return stream.getvalue()


@contextmanager
def editing(path: Path) -> Iterator[Any]:
    """Yield the file's mapping, and write it back if the block changes it."""
    document = read_document(path)
    before = as_text(document)
    yield document
    if (after := as_text(document)) != before:
        with atomic_write(path) as staged:
            staged.write_text(after, encoding="utf-8")


def replace_section(document: Any, name: str, section: Any) -> None:
    """Give a top-level key a new value, keeping the comment that introduces the next key."""
    # Through PyYAML, as Kedro reads it: it quotes `no` and `1_0`, which ruamel.yaml would not.
    text = yaml.safe_dump({name: section}, sort_keys=False, allow_unicode=True)
    new = _round_trip().load(text)
    if name in document:  # ruamel.yaml hangs that comment on the last value before it
        holder, key, slot = _last_value(document, name)
        comment: CommentToken | None = holder.ca.items.pop(key, [None] * 4)[slot]
        holder, key, slot = _last_value(new, name)
        (document if holder is new else holder).ca.items.setdefault(key, [None] * 4)[slot] = comment
    document[name] = new[name]


def _last_value(holder: Any, key: Any) -> tuple[Any, Any, int]:
    """The collection that holds a block's last value, its key there, and its comment's place."""
    while isinstance(inner := holder[key], dict | list) and inner and not inner.fa.flow_style():  # type: ignore[union-attr]
        holder, key = inner, list(inner)[-1] if isinstance(inner, dict) else len(inner) - 1
    return holder, key, 2 if isinstance(holder, dict) else 0


def _round_trip() -> YAML:
    parser = YAML()
    parser.preserve_quotes, parser.width = True, 1000
    parser.indent(mapping=2, sequence=4, offset=2)
    return parser
