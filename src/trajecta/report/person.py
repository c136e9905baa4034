"""One person's measures drawn against the cohort's."""

from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from trajecta.cohort.histories import Histories
from trajecta.inference.explanation import Effect, cohort_curves
from trajecta.inference.risk import RiskModel
from trajecta.report.style import (
    BLUE,
    GREY,
    ORANGE,
    house_style,
    mark_simulated,
    shortened,
)

COLUMNS = 3


def draw_person(
    model: RiskModel, person: Histories, effects: list[Effect], title: str, path: Path
) -> None:
    """A panel for each effect, in the format that `path`'s suffix names."""
    curves = cohort_curves(model.bundle)
    rows = ceil(len(effects) / COLUMNS)
    with house_style():
        figure = Figure((10.5, 0.8 + 2.7 * rows), layout="constrained")
        figure.suptitle(title, weight="bold", size=12)
        for number, effect in enumerate(effects, 1):
            axes, cohort = figure.add_subplot(rows, COLUMNS, number), curves.of(effect.measure)
            age, band = cohort["age"], (cohort["low"], cohort["high"])
            axes.fill_between(age, *band, color=GREY, alpha=0.16, lw=0, label="80% of their visits")
            axes.plot(age, cohort["middle"], color=GREY, label="training people while at risk")
            values = person.with_measures((effect.measure,)).values[:, 0]
            seen, colour = ~np.isnan(values), ORANGE if effect.change > 0 else BLUE
            axes.plot(person.age[seen], values[seen], "o-", color=colour)
            moved = f"{'raises' if effect.change > 0 else 'lowers'} it by {abs(effect.change):.3f}"
            axes.set(title=f"{shortened(effect.measure, 34)}\n{moved}", xlabel="Age")
        handles = figure.axes[0].get_legend_handles_labels()[0][::-1]
        figure.legend(handles=handles, loc="outside lower center", ncols=2)
        mark_simulated(figure, model.bundle.manifest.simulated)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150)
