"""A task's figures, each a small SVG so that a page can lay them out for any width."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from trajecta.arrays import Floats
from trajecta.metrics.importance import Importance
from trajecta.report.courses import Course
from trajecta.report.findings import DESCRIBED_MEASURES, Findings
from trajecta.report.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    house_style,
    shortened,
    to_svg,
)

WIDTH = 3.6  # inches, which is about a phone's
GROUP_COLOURS = {"converted": ORANGE, "CN": BLUE, "MCI": GREEN, "Dementia": ORANGE}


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


def _panel(
    title: str, x: str, y: str, height: float = 3.2, left: float = 0.2
) -> tuple[Figure, Axes]:
    # Fixed margins: working them out would double the time that drawing takes.
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((left, 0.52 / height, 0.95 - left, 1 - 0.85 / height))
    figure.text(0.02, 1 - 0.2 / height, title, weight="bold", size=10.5)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(nbins=5)
    return figure, axes


def _in_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _colour(findings: Findings, curve: str) -> str:
    return GROUP_COLOURS.get(curve, BLUE if curve == findings.assessment.champion else GREY)


def _roc(findings: Findings) -> Figure:
    figure, axes = _panel("Discrimination (ROC)", "False positive rate", "True positive rate")
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    for depth, (name, curves) in enumerate(findings.curves.items()):
        x, y = (np.r_[1, rate[0], 0] for rate in (curves.false_positives, curves.true_positives))
        label, colour = shortened(name, 22), _colour(findings, name)
        axes.plot(x, y, color=colour, label=label, zorder=5 - depth, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    _in_percent(axes)
    axes.legend(loc="lower right")
    return figure


def _calibration(findings: Findings) -> Figure:
    figure, axes = _panel("Calibration", "Predicted", "Observed")
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    top = 0.0
    for name, curves in findings.curves.items():
        if findings.assessment.is_conversion and name != findings.assessment.champion:
            continue
        x, (y, low, high), colour = curves.predicted[0], curves.observed, _colour(findings, name)
        axes.vlines(x, low, high, color=colour, alpha=0.45, linewidth=1.4)
        axes.plot(x, y, "o-", color=colour, linewidth=1.2, label=shortened(name, 22), clip_on=False)
        top = np.nanmax([top, *x, *y, *high])
    top = min(1.08 * top, 1)
    axes.set(xlim=(0, top), ylim=(0, top))
    _in_percent(axes)
    axes.legend(loc="upper left")
    return figure


def _decision(findings: Findings) -> Figure:
    figure, axes = _panel("Decision curve", "Risk at which one would act", "Net benefit")
    prevalence = findings.figures["observed_risk"][0]
    own = findings.curves[findings.assessment.champion]
    axes.fill_between(own.thresholds, *own.net_benefit[1:], color=BLUE, alpha=0.13, linewidth=0)
    for depth, (name, curves) in enumerate(findings.curves.items()):
        x, y = np.r_[0, curves.thresholds], np.r_[prevalence, curves.net_benefit[0]]
        axes.plot(x, y, color=_colour(findings, name), label=shortened(name, 22), zorder=5 - depth)
    x = np.linspace(0, min(own.thresholds.max(initial=2 * prevalence), 0.8), 40)
    everyone = prevalence - (1 - prevalence) * x / (1 - x)
    axes.plot(x, everyone, "--", color=ORANGE, linewidth=1.2, label="act on everyone")
    axes.plot(x, 0 * x, ":", color=GREY, linewidth=1.2, label="act on nobody")
    axes.set(xlim=(0, x[-1]), ylim=(-0.15 * prevalence, 1.4 * prevalence))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper right")
    return figure


def _risk_over_time(findings: Findings) -> Figure:
    figure, axes = _panel("Calibration over time", "Years since the visit", "Converted")
    years = list(findings.over_time)
    own = [by_model[findings.assessment.champion] for by_model in findings.over_time.values()]
    observed, low, high = np.array([figures["observed_risk"] for figures in own]).T
    axes.vlines(years, low, high, color=GREY, alpha=0.6, linewidth=1.4)
    axes.plot(years, observed, "s", color=GREY, label="observed, with its interval")
    predicted = [0, *(figures["mean_risk"][0] for figures in own)]
    axes.plot([0, *years], predicted, color=BLUE, label="predicted")
    axes.set(xlim=(0, None), ylim=(0, 1.3 * np.nanmax([*high, *observed, *predicted])))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left")
    return figure


def _importance(importance: Importance) -> Figure:
    names = list(importance.rise)[:12]
    rise, low, high = np.array([importance.rise[name] for name in names]).T
    height, rows = 1 + 0.23 * len(names), np.arange(len(names))
    figure, axes = _panel("Permutation importance", "Rise in Brier score", "", height, left=0.5)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(rows, low, high, color=BLUE, alpha=0.45)
    axes.plot(rise, rows, "o", color=BLUE)
    axes.set_yticks(rows, [shortened(name, 25) for name in names], size=8.5)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure


def _trajectory(measure: str, courses: dict[str, Course]) -> Figure:
    figure, axes = _panel(shortened(measure, 40), "Age", "", height=2.4, left=0.16)
    for group, course in courses.items():
        colour, margin = GROUP_COLOURS.get(group, BLUE), course.margin
        band = course.mean - margin, course.mean + margin
        axes.fill_between(course.age, *band, color=colour, alpha=0.15, linewidth=0)
        axes.plot(course.age, course.mean, "o-", color=colour, label=group, markersize=3.5)
    axes.margins(y=0.08)
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.16 * (high - low))  # room for the legend
    axes.legend(loc="upper left", ncols=3, columnspacing=1, borderaxespad=0)
    return figure


def _images(rows: tuple[str, ...], images: dict[str, Floats]) -> Figure:
    height = 1.1 + 0.2 * len(rows)
    figure = Figure((WIDTH, height))
    figure.text(0.02, 1 - 0.2 / height, "Average trajectory images", weight="bold", size=10.5)
    margins = {"left": 0.5, "right": 0.98, "bottom": 0.4 / height, "top": 1 - 0.7 / height}
    panels = figure.subplots(1, len(images), squeeze=False, gridspec_kw=margins | {"wspace": 0.08})
    for axes, (group, image) in zip(panels[0], images.items(), strict=True):
        axes.imshow(image, cmap="viridis", vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.set_title(group.replace(" to ", "\nto "), size=8.5, weight="normal", loc="center")
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.grid(False)
    first = panels[0, 0]
    first.set_yticks(range(len(rows)), [shortened(name, 25) for name in rows], size=8.5)
    first.tick_params(length=0)
    figure.text(0.74, 0.23 / height, "first visit → last visit", ha="center", size=8.5)
    return figure
