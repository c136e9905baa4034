"""Reading the prediction log together with its rotated, and perhaps compressed, files."""

import bz2
import gzip
import json
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from trajecta.errors import UserError

BLOCK = 1 << 22
MAX_LINE_LENGTH = 1 << 16  # a prediction's line has about 300 bytes
REGISTERED_MODEL = re.compile(rb'"model": "(\w+)", "version": "(\d+)", "digest": "([0-9a-f]{64})"')


def log_files(log: Path) -> list[Path]:
    """The log and the files that rotation has left beside it or, for a folder, all its files."""
    if log.is_dir():
        return sorted(file for file in log.iterdir() if file.is_file())
    stem, suffix = re.escape(log.stem), re.escape(log.suffix)
    # x.jsonl.2.gz, x.jsonl-20270101, and with the number or date before the suffix.
    rotated = re.compile(rf"{stem}([._-]\d[\w.:-]*)?{suffix}([._-].*)?")
    beside = log.parent.iterdir() if log.parent.is_dir() else ()
    found = [file for file in beside if rotated.fullmatch(file.name) and file.is_file()]
    return sorted(found, key=lambda file: (file != log, file))


def find_prediction(log: Path, prediction: str) -> dict[str, Any] | None:
    """The fields that were logged for a prediction id, or None if no file has its line."""
    # A container may put a prefix before the line, and a log store may reorder its fields.
    field, unreadable = re.compile(rf'"id": ?"{re.escape(prediction)}"'.encode()), None
    for file in log_files(log):
        try:
            for block in _blocks(file):
                if found := field.search(block):
                    start = block.rfind(b"{", 0, found.start())
                    return _parse(block[start : start + MAX_LINE_LENGTH], file)
        except UserError as error:
            unreadable = error  # another file may still have the line
    if unreadable:
        raise unreadable
    return None


def logged_models(file: Path) -> dict[str, str]:
    """NAME/VERSION by digest, for each registered bundle that made a prediction in the file."""
    found = {model for block in _blocks(file) for model in REGISTERED_MODEL.findall(block)}
    return {digest.decode(): (name + b"/" + number).decode() for name, number, digest in found}


def _parse(line: bytes, file: Path) -> dict[str, Any]:
    try:
        return dict(json.JSONDecoder().raw_decode(line.decode(errors="replace"))[0])
    except ValueError:
        raise UserError(f"That prediction's line in {file} is damaged.") from None


def _blocks(file: Path) -> Iterator[bytes]:
    """The file's content, a few megabytes of whole lines at a time."""
    openers: dict[str, Callable[[Path, str], Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zst": _open_zstandard,
    }
    rest = b""
    try:
        with openers.get(file.suffix, Path.open)(file, "rb") as stream:
            while block := stream.read(BLOCK):
                block = block.replace(b"\0", b"")  # as in a log that PowerShell saved
                lines, _, rest = (rest[-MAX_LINE_LENGTH:] + block).rpartition(b"\n")
                yield lines
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"The log {file} cannot be read: {error}.") from None
    yield rest


def _open_zstandard(file: Path, _: str) -> Any:
    import pyarrow

    return pyarrow.input_stream(file, compression="zstd")
