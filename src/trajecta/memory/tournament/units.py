"""Text, tokens, bytes and numbers as a memory's symbols, and back.

Text is stored as its UTF-8 bytes. So are tokens, with a space on each side of every one: a cue
then matches whole tokens only, and there is no vocabulary to outgrow.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal
from unicodedata import normalize

import numpy as np

from trajecta.arrays import Array
from trajecta.errors import UserError
from trajecta.memory.tournament.symbols import GAP

Unit = Literal["text", "tokens", "bytes", "symbols"]
MAX_FILE_BYTES = 256 * 2**20


def to_symbols(written: str, unit: Unit, alphabet: int) -> Array:
    """The symbols of a sequence as a user writes it. Bytes are written in hexadecimal."""
    if unit == "symbols":
        numbers = written.replace(",", " ").split()
        for number in numbers:
            if not re.fullmatch("[0-9]{1,9}", number) or int(number) >= alphabet:
                raise UserError(
                    f"{number[:20]!r} is outside the alphabet. Symbols are whole numbers from 0 "
                    f"to {alphabet - 1}, separated by spaces or commas."
                )
        return np.array(numbers, np.int16)
    if unit == "tokens" and (tokens := written.split()):
        written = f" {' '.join(tokens)} "
    try:
        content = bytes.fromhex(written) if unit == "bytes" else normalize("NFC", written).encode()
    except ValueError:
        wanted = "hexadecimal, such as 89504e47" if unit == "bytes" else "valid Unicode"
        raise UserError(f"This memory holds {unit}, so a cue must be {wanted}.") from None
    return np.frombuffer(content, np.uint8)


def cue_symbols(written: str, unit: Unit, alphabet: int, gap: str | None = None) -> Array:
    """A cue, in which `gap` stands for one unknown symbol.

    Among numbers and hexadecimal, where it cannot mean anything else, so does ? or ?? by default.
    """
    gap = gap or {"symbols": "?", "bytes": "??"}.get(unit)
    if not gap:
        return to_symbols(written, unit, alphabet)
    if unit == "tokens":
        written, unit = f" {' '.join(written.split())} ", "text"
    parts = [np.append(to_symbols(part, unit, alphabet), GAP) for part in written.split(gap)]
    return np.concatenate(parts)[:-1]


def from_symbols(symbols: Array, unit: Unit) -> str | list[int]:
    """A sequence as a user reads it: text, hexadecimal or a list of numbers."""
    if unit == "symbols":
        numbers: list[int] = symbols.tolist()
        return numbers
    content = symbols.astype(np.uint8).tobytes()
    if unit == "bytes":
        return content.hex()
    text = content.decode(errors="replace")  # an answer that is not verified can be any bytes
    return text.strip() if unit == "tokens" else text


def read_sequences(
    path: Path,
    unit: Unit,
    alphabet: int,
    whole: bool,
    convert: Callable[[str, Unit, int], Array] = to_symbols,
) -> dict[str, Array]:
    """A file's sequences, by where they are: one a line, or one in all if `whole` or bytes."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
    if unit == "bytes":
        return {str(path): np.frombuffer(path.read_bytes(), np.uint8)}
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8, or store it as bytes.")
    sequences = {}
    for number, line in enumerate([text] if whole else text.split("\n"), start=1):
        where = str(path) if whole else f"{path}, line {number}"
        try:
            if line.strip():
                sequences[where] = convert(line, unit, alphabet)
        except UserError as error:
            raise UserError(f"{where}: {error}") from None
    return sequences


def as_text(sequence: str | list[int]) -> str:
    return sequence if isinstance(sequence, str) else " ".join(map(str, sequence))


def printable(sequence: str | list[int], keep_lines: bool = False) -> str:
    """The sequence as text, with the characters that would control a terminal as escapes."""

    def escape(match: re.Match[str]) -> str:
        return match[0] if keep_lines and match[0] in "\t\n" else ascii(match[0])[1:-1]

    return re.sub(r"[\x00-\x1f\x7f-\x9f]", escape, as_text(sequence))


def write_sequence(path: Path, sequence: str | list[int], unit: Unit) -> None:
    text = as_text(sequence)
    path.write_bytes(bytes.fromhex(text) if unit == "bytes" else text.encode())
