"""Left and right as one measure."""

from collections.abc import Iterable, Mapping

import numpy as np

from trajecta.arrays import Floats

SIDES = (("left_", "right_"), ("lh_", "rh_"))


def side_names(name: str) -> list[str]:
    return [side + name for pair in SIDES for side in pair]


def whole_names(names: Iterable[str]) -> list[str]:
    """What the left-hand measures among `names` are called once summed."""
    return [name.removeprefix(left) for name in names for left, _ in SIDES if name.startswith(left)]


def whole_measure(name: str, columns: Mapping[str, Floats]) -> tuple[Floats, list[str]] | None:
    """The measure with its blanks filled by left plus right, and the names of the sides used.

    Thicknesses are averaged. With one side missing the whole is missing, not half its size.
    None if `columns` has no pair of its sides.
    """
    whole, used = columns.get(name), []
    for left, right in ((left + name, right + name) for left, right in SIDES):
        if left in columns and right in columns:
            both = (columns[left] + columns[right]) / (1 + name.endswith("_thickness"))
            whole = both if whole is None else np.where(np.isnan(whole), both, whole)
            used += [left, right]
    return (whole, used) if used and whole is not None else None
