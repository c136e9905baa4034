"""Plots of simulations, as PNG bytes."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trajecta.arrays import Floats
from trajecta.memory.tournament.simulation import Score

Curves = dict[str, list[Score]]  # by label, each in order of size

MARKERS = "osD^vPX"
RATES = {"ser": "Sequence error rate", "cer": "Component error rate"}


def plot_errors(scores: Sequence[Score]) -> bytes:
    """SER and CER against the number of sequences stored."""
    figure = Figure(figsize=(11, 4.2))
    figure.subplots_adjust(left=0.06, right=0.98, bottom=0.12, top=0.96, wspace=0.16)
    _error_panels(figure.subplots(1, 2), _curves(scores))
    return _png(figure)


def paper_figures(scores: Sequence[Score]) -> dict[str, bytes]:
    """Figures 7 to 10 of Mofrad et al. (2021), by file name, from a sweep."""
    curves = _curves(scores)
    whole = {label: curve for label, curve in curves.items() if "technique" not in label}
    figures = {7: _methods(whole), 8: _techniques(curves), 9: _feedback(whole), 10: _guesses(whole)}
    return {f"figure-{number}.png": _png(figure) for number, figure in figures.items()}


def _methods(curves: Curves) -> Figure:
    figure = Figure(figsize=(16, 4.5), layout="constrained")
    *errors, times = figure.subplots(1, 3)
    chosen = _of(curves, "search", "winner", "cache", "explore")
    _error_panels(errors, chosen)
    winner = _values(curves["Winner"], "cpu_seconds")
    for index, (label, curve) in enumerate(chosen.items()):
        _line(times, curve, _values(curve, "cpu_seconds") / np.maximum(winner, 1e-6), label, index)
    times.set(yscale="log", xlabel="Sequences stored", ylabel="CPU time over Winner's")
    return figure


def _techniques(curves: Curves) -> Figure:
    figure = Figure(figsize=(16, 5.5), layout="constrained")
    errors, *maps = figure.subplots(1, 3)
    name = next(label for label in curves if "technique" in label).partition(",")[0]
    _rate_panel(errors, {k: v for k, v in curves.items() if k.partition(",")[0] == name}, "cer")
    resolved = _values(curves[name], "resolved")
    distances = [str(distance + 1) for distance in range(resolved.shape[2])]
    for index, (axes, technique) in enumerate(zip(maps, ("Forward", "Clique"), strict=True)):
        _heat_map(axes, resolved[:, index], curves[name], distances)
        axes.set(title=f"Ties settled a sequence: {technique} technique", xlabel="Distance")
    return figure


def _feedback(curves: Curves) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    _error_panels(figure.subplots(1, 2), _of(curves, "winner", "forward", "backward"))
    return figure


def _guesses(curves: Curves) -> Figure:
    figure = Figure(figsize=(9, 6), layout="constrained")
    axes = figure.subplots()
    chosen = _of(curves, "winner", "forward", "backward", "cache", "explore")
    counts = np.column_stack([_values(curve, "random_choices") for curve in chosen.values()])
    _heat_map(axes, counts, curves["Winner"], list(chosen))
    axes.set_title("Symbols chosen at random, a sequence")
    return figure


def _error_panels(panels: Sequence[Axes], curves: Curves) -> None:
    for axes, rate in zip(panels, RATES, strict=True):
        _rate_panel(axes, curves, rate)


def _rate_panel(axes: Axes, curves: Curves, rate: str) -> None:
    for index, (label, curve) in enumerate(curves.items()):
        _line(axes, curve, _values(curve, rate), label, index)
    sizes = _values(curve, "stored")
    axes.plot(sizes, _values(curve, f"structural_{rate}"), "k--", lw=1, label="Structural error")
    axes.plot(sizes, _values(curve, "density"), "k:", lw=1, label="Density")
    axes.set(xlabel="Sequences stored", ylabel=RATES[rate], ylim=(-0.03, 1.03))
    axes.legend(loc="upper left", fontsize=9)


def _line(axes: Axes, curve: list[Score], values: Floats, label: str, index: int) -> None:
    marker = MARKERS[index % len(MARKERS)]
    axes.plot(_values(curve, "stored"), values, marker=marker, ms=5, mfc="none", label=label)


def _heat_map(axes: Axes, counts: Floats, curve: list[Score], columns: list[str]) -> None:
    if counts.size:
        axes.imshow(counts, aspect="auto", cmap="Blues", vmin=0, vmax=max(counts.max(), 1))
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > 0.6 * max(counts.max(), 1) else "black"
        axes.text(column, row, f"{count:.1f}", ha="center", va="center", color=colour, size=8)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(curve)), [f"{score.stored:,}" for score in curve])
    axes.set_ylabel("Sequences stored")


def _curves(scores: Sequence[Score]) -> Curves:
    curves: Curves = {}
    for score in sorted(scores, key=lambda score: score.stored):
        curves.setdefault(score.label, []).append(score)
    return curves


def _of(curves: Curves, *methods: str) -> Curves:
    ordered = sorted(curves.items())
    return {k: curve for method in methods for k, curve in ordered if curve[0].method == method}


def _values(curve: list[Score], field: str) -> Floats:
    return np.array([getattr(score, field) for score in curve], float)


def _png(figure: Figure) -> bytes:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return image.getvalue()
