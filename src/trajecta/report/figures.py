"""A task's figures, each a small SVG so that a page can lay them out for any width."""

from collections.abc import Iterable
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from trajecta.arrays import Floats
from trajecta.metrics.importance import Importance
from trajecta.report.courses import Course
from trajecta.report.findings import DESCRIBED_MEASURES, Findings
from trajecta.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    WIDTH,
    house_style,
    panel,
    shortened,
    to_svg,
)

INTERVAL = "95% interval"
MAX_BARS = 12
# Lines differ in dash and marker as well as colour, so that they can be told apart in grey.
LINES: tuple[dict[str, Any], ...] = (
    {"color": BLUE, "linestyle": "-", "marker": "o"},
    {"color": ORANGE, "linestyle": (0, (3, 1.3)), "marker": "s"},
    {"color": GREEN, "linestyle": (0, (4, 1, 1, 1)), "marker": "^"},
    {"color": INK, "linestyle": (0, (1, 1)), "marker": "D"},
    {"color": GREY, "linestyle": (0, (7, 2)), "marker": "v"},
)
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": (0, (1, 2)), "linewidth": 1}


def draw(findings: Findings) -> dict[str, bytes]:
    """By name. A figure that does not apply to the task is absent."""
    assessment, courses = findings.assessment, findings.courses
    with house_style():
        figures = {"roc": _roc(findings), "importance": _importance(findings.importance)}
        if assessment.task.design == "prospective":
            figures["calibration"] = _calibration(findings)
        if assessment.gives_risk:
            figures["decision"] = _decision(findings)
        if len(findings.over_time) > 1:
            figures["risk_over_time"] = _risk_over_time(findings)
        for number, measure in enumerate(list(courses.by_measure)[:DESCRIBED_MEASURES], 1):
            figures[f"trajectory_{number}"] = _trajectory(measure, courses.by_measure[measure])
        if courses.images:
            figures["images"] = _images(courses.image_rows, courses.images)
        return {name: to_svg(figure, assessment.simulated) for name, figure in figures.items()}


def _in_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _lines(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """How to draw and label each of them. Later ones lie beneath."""
    return {
        name: line | {"label": shortened(name, 22), "zorder": 10 - min(depth, 7)}
        for depth, (name, line) in enumerate(zip(names, cycle(LINES), strict=False))
    }


def _roc(findings: Findings) -> Figure:
    figure, axes = panel("Discrimination (ROC)", "False positive rate", "True positive rate")
    for name, line in _lines(findings.curves).items():
        curves = findings.curves[name]
        x, y = (np.r_[1, rate[0], 0] for rate in (curves.false_positives, curves.true_positives))
        axes.plot(x, y, **line, markersize=0, clip_on=False)
    axes.plot([0, 1], [0, 1], **GUIDE, label="chance")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    _in_percent(axes)
    axes.legend(loc="lower right")
    return figure


def _calibration(findings: Findings) -> Figure:
    figure, axes = panel("Calibration", "Predicted", "Observed")
    assessment, top = findings.assessment, 0.0
    drawn = [assessment.champion] if assessment.is_conversion else findings.curves
    for name, line in _lines(drawn).items():
        x, (y, low, high) = findings.curves[name].predicted[0], findings.curves[name].observed
        axes.vlines(x, low, high, color=line["color"], alpha=0.45, linewidth=1.4)
        axes.plot(x, y, **line, linewidth=1.2, clip_on=False)
        top = np.nanmax([top, *x, *y, *high])
    _key_to_bars(axes, BLUE if assessment.is_conversion else GREY)
    axes.plot([0, 1], [0, 1], **GUIDE, label="ideal")
    top = min(1.08 * top, 1)
    axes.set(xlim=(0, top), ylim=(0, top))
    _in_percent(axes)
    axes.legend(loc="upper left")
    return figure


def _key_to_bars(axes: Axes, colour: str) -> None:
    axes.plot([], [], "|", color=colour, alpha=0.6, markersize=10, mew=1.4, label=INTERVAL)


def _decision(findings: Findings) -> Figure:
    figure, axes = panel("Decision curve", "Risk at which one would act", "Net benefit")
    prevalence = findings.figures["observed_risk"][0]
    own = findings.curves[findings.assessment.champion]
    for name, line in _lines(findings.curves).items():
        curves = findings.curves[name]
        x, y = np.r_[0, curves.thresholds], np.r_[prevalence, curves.net_benefit[0]]
        axes.plot(x, y, **line, markersize=0)
        if curves is own:
            band = own.thresholds, own.net_benefit[1], own.net_benefit[2]
            axes.fill_between(*band, color=BLUE, alpha=0.15, linewidth=0, label=INTERVAL)
    x = np.linspace(0, min(own.thresholds.max(initial=2 * prevalence), 0.8), 40)
    everyone = prevalence - (1 - prevalence) * x / (1 - x)
    axes.plot(x, everyone, "-.", color=INK, linewidth=0.9, label="act on everyone")
    axes.plot(x, 0 * x, **GUIDE, label="act on nobody")
    axes.set(xlim=(0, x[-1]), ylim=(-0.15 * prevalence, 1.5 * prevalence))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper right")
    return figure


def _risk_over_time(findings: Findings) -> Figure:
    figure, axes = panel("Calibration over time", "Years since the visit", "Converted by then")
    years, own = list(findings.over_time), [year.figures for year in findings.over_time.values()]
    predicted = [0, *(figures["mean_risk"][0] for figures in own)]
    axes.plot([0, *years], predicted, color=BLUE, label="predicted")
    observed, low, high = np.array([figures["observed_risk"] for figures in own]).T
    axes.vlines(years, low, high, color=INK, alpha=0.45, linewidth=1.4)
    axes.plot(years, observed, "s", color=INK, label="observed")
    _key_to_bars(axes, INK)
    axes.set(xlim=(0, None), ylim=(0, 1.2 * np.nanmax([*high, *observed, *predicted])))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left")
    return figure


def _importance(importance: Importance) -> Figure:
    names = list(importance.moves)[:MAX_BARS]
    move, low, high = 100 * np.array([importance.moves[name] for name in names]).T
    height, rows = 1.5 + 0.23 * len(names), np.arange(len(names))
    figure, axes = panel("What moves the prediction", "Percentage points", "", height, left=0.5)
    axes.plot(move, rows, "o", color=BLUE, label="mean move")
    axes.hlines(rows, low, high, color=BLUE, alpha=0.45, label=INTERVAL)
    axes.set_yticks(rows, [shortened(name, 25) for name in names], size=8.5)
    axes.set(xlim=(0, None), ylim=(len(names) + 1.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.tick_params(axis="y", length=0)
    axes.legend(loc="lower right")
    return figure


def _trajectory(measure: str, courses: dict[str, Course]) -> Figure:
    figure, axes = panel(shortened(measure, 40), "Age", "", height=2.7, left=0.16)
    for group, line in _lines(courses).items():
        course = courses[group]
        band = course.mean - course.margin, course.mean + course.margin
        axes.fill_between(course.age, *band, color=line["color"], alpha=0.15, linewidth=0)
        axes.plot(course.age, course.mean, **line, markersize=3.5)
    keys = [*axes.lines, Patch(color=GREY, alpha=0.25, linewidth=0, label=INTERVAL)]
    below = (0.2 * ceil(len(keys) / 2) + 0.03) / figure.get_figheight()  # the legend
    x, y, width, height = axes.get_position().bounds
    axes.set_position((x, y, width, height - below))
    corner: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (0.01, y + height),
        "borderaxespad": 0,
    }
    figure.legend(handles=keys, ncols=2, columnspacing=1, **corner)
    return figure


def _images(rows: tuple[str, ...], images: dict[str, Floats]) -> Figure:
    height = 1.6 + 0.2 * len(rows)
    figure = Figure((WIDTH, height))
    figure.text(0.02, 1 - 0.2 / height, "Average trajectory images", weight="bold", size=10.5)
    margins = {"left": 0.5, "right": 0.98, "bottom": 0.9 / height, "top": 1 - 0.7 / height}
    panels = figure.subplots(1, len(images), squeeze=False, gridspec_kw=margins | {"wspace": 0.08})
    for axes, (group, image) in zip(panels[0], images.items(), strict=True):
        drawn = axes.imshow(
            image, cmap="viridis", vmin=0, vmax=1, aspect="auto", interpolation="none"
        )
        axes.set_title(group.replace(" to ", "\nto "), size=8.5, weight="normal", loc="center")
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.grid(False)
    first = panels[0, 0]
    first.set_yticks(range(len(rows)), [shortened(name, 25) for name in rows], size=8.5)
    first.tick_params(length=0)
    figure.text(0.74, 0.73 / height, "first visit → last visit", ha="center", size=8.5)
    scale = figure.add_axes((0.5, 0.42 / height, 0.48, 0.12 / height))
    scale.imshow(np.linspace(0, 1, 64)[None], cmap=drawn.cmap, aspect="auto", interpolation="none")
    scale.set_axis_off()
    for x, label, side in ((0.5, "low values", "left"), (0.98, "high values", "right")):
        figure.text(x, 0.26 / height, label, ha=side, size=8.5)
    return figure
