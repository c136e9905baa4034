"""Users' sequences, checked and laid end to end."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from trajecta.arrays import Array
from trajecta.errors import UserError
from trajecta.memory.tournament.layout import Layout

Rows = Array | Sequence[Array | Sequence[int]]
MAX_LENGTH = 2**22
GAP = -1  # in a cue, a symbol that is not known


def flatten(
    rows: Rows, layout: Layout, noun: Literal["sequence", "cue"], shortest: int
) -> tuple[Array, Array]:
    """All the symbols, and the (rows + 1) offsets at which each row starts and the last ends."""
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        symbols, lengths = rows.reshape(-1), np.full(len(rows), rows.shape[1])
    else:
        try:
            lengths = np.array([len(row) for row in rows], np.int64)
            symbols = np.concatenate([np.empty(0, np.uint8), *filter(len, rows)])
        except (TypeError, ValueError):
            raise UserError(
                f"Give {noun}s as rows of whole numbers, shaped (n, length). Put one in a list."
            ) from None
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])

    def name(row: object) -> str:
        return f"The {noun}" if len(lengths) == 1 else f"The {noun} at index {row}"

    wrong_length = (lengths < shortest) | (lengths > MAX_LENGTH)
    if wrong_length.any():
        row = wrong_length.argmax()
        raise UserError(
            f"{name(row)} has {lengths[row]:,} symbols. Give at least "
            f"{shortest} and at most {MAX_LENGTH:,}."
        )
    allowed = f"whole numbers from 0 to {layout.alphabet - 1}"
    lowest = GAP if noun == "cue" else 0
    allowed += f", or {GAP} for a gap" if noun == "cue" else ""
    if symbols.dtype.kind not in "iub":
        raise UserError(f"The symbols of a {noun} are {allowed}, not of type {symbols.dtype}.")
    if len(symbols) and (symbols.min() < lowest or symbols.max() >= layout.alphabet):
        index = ((symbols < lowest) | (symbols >= layout.alphabet)).argmax()
        row = np.searchsorted(offsets, index, side="right") - 1
        raise UserError(
            f"{name(row)} has {symbols[index]} at position {index - offsets[row]}, "
            f"outside the alphabet. Symbols are {allowed}."
        )
    return symbols.astype(np.int16), offsets
