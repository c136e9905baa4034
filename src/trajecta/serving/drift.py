"""How far the people being scored lie from the people that a model was trained on."""

import json
import os
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from trajecta.atomic import atomic_write
from trajecta.cohort.histories import Histories
from trajecta.features.ranges import InputRanges, input_table

WINDOW = 100
MIN_PEOPLE = 10  # a mean of fewer people would come close to giving their values away


class Drift:
    """Summaries of the latest full window. Windows never overlap, and a history that is sent again
    counts once, so no person's values can be worked out from them.
    """

    def __init__(self, ranges: InputRanges) -> None:
        self.ranges = ranges
        self.inputs: dict[str, dict[str, float]] = {}  # by statistic, then by input
        self.mean_risk: float | None = None
        self._window: dict[bytes, float] = {}
        self._shared: Path | None = None

    def share(self, name: str) -> None:
        """Exchange summaries under `name` with the other workers. Histories stay in memory."""
        if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            self._shared = Path(folder, f"drift-{name}.json")

    def latest(self) -> tuple[dict[str, dict[str, float]], float | None]:
        """`inputs` and `mean_risk` of the window that any worker filled last."""
        if self._shared and self._shared.exists():
            inputs, mean_risk = json.loads(self._shared.read_bytes())
            return inputs, mean_risk
        return self.inputs, self.mean_risk

    def add(self, histories: Histories, risks: list[float]) -> None:
        """Put the people in the window, and summarise it if it is now full."""
        table, people = input_table(histories), pairwise(histories.offsets.tolist())
        for (start, end), risk in zip(people, risks, strict=True):
            self._window[table[start:end].tobytes()] = risk
        if len(self._window) >= WINDOW:
            window, self._window = self._window, {}
            self._summarise(window.copy())  # another thread may still be adding to it

    def _summarise(self, window: dict[bytes, float]) -> None:
        ranges, width = self.ranges, len(self.ranges.names)
        people = [np.frombuffer(own, np.float32).reshape(-1, width) for own in window]
        measured = np.sum([~np.isnan(own).all(axis=0) for own in people], axis=0)
        table = np.concatenate(people)
        values = np.where(measured >= MIN_PEOPLE, (~np.isnan(table)).sum(axis=0), np.nan)
        mean = np.nansum(table, axis=0, dtype=np.float64) / values
        statistics = {
            "shift": (mean - ranges.mean) / np.where(ranges.sd > 0, ranges.sd, np.nan),
            "unusual_ratio": ranges.unusual(table).sum(axis=0) / values,
            "missing_ratio": 1 - measured / len(people),
        }
        self.inputs = {
            statistic: {
                name: value
                for name, value in zip(ranges.names, column.tolist(), strict=True)
                if np.isfinite(value)
            }
            for statistic, column in statistics.items()
        }
        self.mean_risk = float(np.mean(list(window.values())))
        if self._shared:
            with suppress(OSError), atomic_write(self._shared) as staged:
                staged.write_text(json.dumps([self.inputs, self.mean_risk]))
