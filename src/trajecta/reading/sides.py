"""Left and right as one measure."""

import pandas as pd

from trajecta.cohort.measures import SIDES
from trajecta.reading.findings import Findings


def side_names(name: str) -> list[str]:
    return [side + name for pair in SIDES for side in pair]


def whole_names(names: list[str]) -> list[str]:
    """What the left-hand measures among `names` are called once summed."""
    return [name.removeprefix(left) for name in names for left, _ in SIDES if name.startswith(left)]


def with_sums(
    frame: pd.DataFrame, wholes: list[str], findings: Findings
) -> tuple[pd.DataFrame, set[str]]:
    """`frame` with each of `wholes` that is absent and has both sides, and the sides used.

    Thicknesses are averaged. With one side missing the whole is missing, not half its size.
    """
    sums, used = {}, set()
    for name in wholes:
        for sides in SIDES:
            left, right = (side + name for side in sides)
            if name not in frame and left in frame and right in frame:
                sums[name] = (frame[left] + frame[right]) / (1 + name.endswith("_thickness"))
                lone = frame[left].isna() != frame[right].isna()
                findings.count("values whose other side is missing, not summed", values=lone.sum())
                used |= {left, right}
    return frame.assign(**sums), used
