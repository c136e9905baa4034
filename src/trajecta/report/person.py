"""One person's risk curve, and their measures so far and ahead."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from trajecta.cohort.glossary import describe
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import canonical_name
from trajecta.errors import UserError, unknown_name
from trajecta.inference.explanation import cohort_curves, driver_names, strongest_effects
from trajecta.inference.forecast import ForecastModel, has_forecaster
from trajecta.inference.risk import RiskModel
from trajecta.report.headline import headline
from trajecta.report.style import BLUE, GREY, INK, ORANGE, house_style, mark_simulated, shortened

SHOWN = 4  # measures, unless others are named
STEPS = 30
MIN_YEARS = 5.0  # drawn ahead, or twice the horizon if that is longer
BANDS = {0.8: 0.16, 0.5: 0.26}  # each interval's level, and how strongly it is shaded
PANEL_WIDTH, PANEL_HEIGHT = 3.2, 2.5  # inches


def person_figure(model: RiskModel, person: Histories, measures: Sequence[str] = ()) -> Figure:
    """The risk curve, and beside it each measure with its forecast, against the cohort's.

    By default the measures are those that moved the risk most. A model that has no curve or no
    forecaster is drawn without it.
    """
    (effects,) = strongest_effects(model, person, len(driver_names(model)))
    changes = {own.measure: own.change for own in effects if own.measure in model.measures}
    asked = [name if name in model.measures else canonical_name(name) for name in measures]
    if not (names := asked or [*changes][:SHOWN]) and not model.has_curves:
        raise UserError("No measure of this person moves the result, so none can be drawn.")
    forecaster = ForecastModel(model.bundle) if has_forecaster(model.bundle) else None
    known = {*model.measures, *(forecaster.measures if forecaster else ())}
    if strange := [name for name in names if name not in known]:
        raise unknown_name("measure", strange[0], known)
    curves, years = cohort_curves(model.bundle), max(MIN_YEARS, 2 * model.horizon_years)
    with house_style():
        figure, risk_axes, panels = _layout(len(names), model.has_curves)
        figure.suptitle(headline(model, person), weight="bold", size=12, x=0.01, ha="left")
        if risk_axes:
            _draw_risk(risk_axes, model, person, years)
        for axes, name in zip(panels, names, strict=True):
            note = ""
            if change := changes.get(name):
                way = "raises" if change > 0 else "lowers"
                note = f"{way} the {model.result_name} by {abs(change):.3f}"
            _draw_measure(axes, forecaster, person, name, years, note)
            if name in curves.measures:
                _draw_cohort(axes, curves.of(name))
        return _finished(figure, model.bundle.manifest.simulated)


def save_figure(figure: Figure, path: Path) -> None:
    """In the format that the suffix of `path` names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with house_style():
        figure.savefig(path, dpi=150)


def _layout(count: int, with_risk: bool) -> tuple[Figure, Axes | None, list[Axes]]:
    columns = max(min(count, 2 if count <= 4 else 3), 1)
    rows, widths = max(ceil(count / columns), 1), [1.35] * with_risk + [1.0] * columns
    size = PANEL_WIDTH * max(sum(widths), 2), 0.9 + PANEL_HEIGHT * rows
    figure = Figure(size, layout="constrained")
    grid = figure.add_gridspec(rows, len(widths), width_ratios=widths, wspace=0.05)
    risk = figure.add_subplot(grid[:2, 0 if count else slice(None)]) if with_risk else None
    places = (grid[k // columns, with_risk + k % columns] for k in range(count))
    return figure, risk, [figure.add_subplot(place) for place in places]


def _finished(figure: Figure, simulated: bool) -> Figure:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= {} if axes.get_legend() else dict(zip(labels, handles, strict=True))
    if entries:
        columns = len(entries) if figure.get_figwidth() > 3 * PANEL_WIDTH else 3
        place: Any = "outside lower center"  # which Matplotlib's type hints lack
        figure.legend(entries.values(), entries, loc=place, ncols=columns)
    mark_simulated(figure, simulated)
    return figure


def _draw_risk(axes: Axes, model: RiskModel, person: Histories, years: float) -> None:
    horizon, end = model.horizon_years, np.floor(100 * min(years, model.edges[-1])) / 100
    times = np.linspace(0, end, STEPS + 1).round(3)
    columns = model.predict(person, times[1:].tolist()).columns

    def line(name: str) -> list[float]:
        return [0.0, *(columns[f"{name}_{time:g}y"][0] for time in times[1:])]

    axes.plot(times, line("risk"), color=ORANGE, label="Risk")
    band = line("low"), line("high")
    axes.fill_between(times, *band, color=ORANGE, alpha=0.18, lw=0, label="95% interval")
    if model.learned_death:
        axes.plot(times, line("death"), "--", color=GREY, label="Dying first")
    (risk,) = columns["risk"]
    axes.plot(horizon, risk, "o", color=ORANGE, ms=6)
    axes.annotate(
        f"{risk:.0%}",
        (horizon, risk),
        (-6, 6),
        textcoords="offset points",
        ha="right",
        weight="bold",
    )
    target = model.bundle.manifest.contract["task"]["to_stage"]
    axes.set(xlabel="Years after the latest visit", xlim=(0, max(end, horizon)))
    axes.set_title(f"Risk of reaching {shortened(target, 24)}")
    axes.set_ylim(0, min(max(1.25 * axes.get_ylim()[1], 0.1), 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="best")


def _draw_cohort(axes: Axes, curve: dict[str, list[float]]) -> None:
    """At the ages that `axes` shows, behind what it has."""
    age = np.linspace(*axes.get_xlim(), STEPS).clip(curve["age"][0], curve["age"][-1])
    low, middle, high = (np.interp(age, curve["age"], curve[n]) for n in ("low", "middle", "high"))
    axes.fill_between(age, low, high, color=GREY, alpha=0.1, lw=0, zorder=0.8)
    label = "Training people at risk, with 80% of visits"
    axes.plot(age, middle, color=GREY, lw=1, label=label, zorder=0.9)


def _draw_measure(
    axes: Axes,
    forecaster: ForecastModel | None,
    person: Histories,
    name: str,
    years: float,
    note: str,
) -> None:
    values, now = person.with_measures((name,)).values[:, 0], person.age[-1]
    seen, end = ~np.isnan(values), now
    axes.plot(person.age[seen], values[seen], "o-", color=INK, lw=1.2, label="Visits")
    if forecaster and name in forecaster.reach:
        times = np.linspace(0, min(years, forecaster.reach[name]), STEPS + 1).clip(0.01)
        end = now + times[-1]
        for level, alpha in BANDS.items():
            fan = forecaster.forecast(person, times, [name], level)
            band, label = (fan.low.ravel(), fan.high.ravel()), f"{level:.0%} interval"
            axes.fill_between(now + times, *band, color=BLUE, alpha=alpha, lw=0, label=label)
        axes.plot(now + times, fan.value.ravel(), color=BLUE, label="Forecast, if alive")
    term = describe(name)
    axes.set(
        xlabel="Age",
        ylabel="" if "usually" in term.unit else term.unit,
        xlim=(person.age[0] - 1, max(end, now + 1)),
    )
    axes.set_title(shortened(name, 28), pad=16)
    axes.annotate(
        note or shortened(term.title, 44),
        (0, 1),
        (0, 4),
        "axes fraction",
        "offset points",
        color=GREY,
        size=9,
    )
    axes.locator_params(nbins=5)
