"""The plan of a trial, drawn."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from trajecta.atomic import atomic_write
from trajecta.monitoring.results import percent
from trajecta.monitoring.trial import Plan
from trajecta.report.style import BLUE, GREEN, GREY, ORANGE, house_style, mark_simulated

PANELS = {
    "event_rate": ("Convert untreated", GREEN),
    "enrol": ("People to enrol", BLUE),
    "screen": ("People to screen", ORANGE),
}


def draw_plan(plan: Plan, name: str, horizon: float, simulated: bool, file: Path) -> None:
    """Write a chart of each figure by threshold, in the format that the file's ending names."""
    with house_style(), atomic_write(file) as staged:
        figure = Figure((10, 3.7), layout="constrained")
        figure.get_layout_engine().set(rect=(0, 0.04, 1, 0.96))  # type: ignore[union-attr, call-arg]
        figure.suptitle(f"{name}: {plan.trial}", x=0.01, ha="left", color=GREY, size=10)
        thresholds = [row.threshold for row in plan.rows]
        for axes, (field, (title, colour)) in zip(
            figure.subplots(1, 3), PANELS.items(), strict=True
        ):
            estimate, low, high = np.array([getattr(row, field) for row in plan.rows]).T
            axes.fill_between(thresholds, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(thresholds, estimate, "o-", color=colour)
            axes.set(title=title, xlabel=f"Lowest {horizon:g}-year risk enrolled", ylim=(0, None))
            axes.xaxis.set_major_formatter(percent)
            axes.yaxis.set_major_formatter(percent if field == "event_rate" else "{x:,.0f}")
            axes.locator_params(nbins=5)
        mark_simulated(figure, simulated)
        figure.savefig(staged, dpi=150)
