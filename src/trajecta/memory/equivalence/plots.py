"""Heat maps and curves of simulated populations, as PNG."""

import math
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trajecta.arrays import Floats
from trajecta.memory.equivalence.experiments import EXPERIMENTS, ConditionResult

MAX_ANNOTATED = 10  # categories whose numbers still fit their cells
COLOUR = "#2171b5"


def plot_population(summary: dict[str, Any]) -> bytes:
    """Training, accuracy by relation and the nodal effect, side by side."""
    figure, (training, test, nodal) = panels_of(3, 3)
    figure.suptitle(f"{summary['parameters']['protocol']}: {_tested(summary)}", parse_math=False)
    stages = summary["stages"]
    training.barh(range(len(stages)), [row["blocks"] or 0 for row in stages], color=COLOUR)
    training.set_yticks(range(len(stages)), [row["stage"][:24] for row in stages], parse_math=False)
    training.invert_yaxis()
    training.set(title="Training", xlabel="Mean blocks to mastery")
    _accuracy_map(test, summary, "accuracy", "Accuracy")

    rows = summary["nodal_distances"]
    distances = [row["nodal_distance"] for row in rows]
    low, high = np.reshape([row["agent_range"] for row in rows], (-1, 2)).T
    nodal.fill_between(distances, low, high, color=COLOUR, alpha=0.2, label="95% of agents")
    nodal.plot(distances, [row["accuracy"] for row in rows], "o-", color=COLOUR, label="Mean")
    nodal.axhline(summary["chance"], color="grey", linestyle=":", label="Chance")
    nodal.set(title="Derived relations", xlabel="Nodal distance", xticks=distances, ylim=(0, 1.02))
    nodal.legend(loc="lower left", frameon=False)
    return as_png(figure)


def plot_sweep(runs: Sequence[ConditionResult], title: str, value: str = "accuracy") -> bytes:
    """A heat map for each condition, of `accuracy` or `mean_network`."""
    count = len(runs)
    figure, panels = panels_of(count, 2 if count == 4 else 3 if count <= 12 else 6)
    figure.suptitle(title, parse_math=False)
    for panel, run in zip(panels, runs, strict=True):
        _accuracy_map(panel, run.summary, value, f"{run.label}\n{_tested(run.summary)}")
    return as_png(figure)


def plot_experiment(number: int, runs: Sequence[ConditionResult]) -> dict[str, bytes]:
    """An experiment's figures by name, pooled as the paper pools them."""
    title = f"{EXPERIMENTS[number].title}: accuracy of the mean network"
    figures = {"accuracy": plot_sweep(runs, title, "mean_network")}
    if number == 1:
        figures["networks"] = _plot_networks(runs, list(runs[-1].networks))
    if number == 3:
        figures["networks"] = _plot_networks(runs, ["Transitions P"])
    if number == 5:
        figures["weights"] = _plot_weights(runs)
    return figures


def _plot_networks(runs: Sequence[ConditionResult], names: Sequence[str]) -> bytes:
    shown = [(run, name) for run in runs for name in names if name in run.networks]
    figure, panels = panels_of(len(shown), 3 if len(shown) % 3 == 0 else 4)
    for panel, (run, name) in zip(panels, shown, strict=True):
        _heat_map(panel, run.networks[name], run.stimuli, f"{name}\n{run.label}")
        panel.tick_params(labelsize=6)
        panel.tick_params("x", labelrotation=90)
        figure.colorbar(panel.images[0], ax=panel, shrink=0.8)
    return as_png(figure)


def _plot_weights(runs: Sequence[ConditionResult]) -> bytes:
    """How weights within a class (solid) and across classes (dashed) move with alpha."""
    figure, panels = panels_of(2, 2)
    alphas, stimuli = [run.summary["parameters"]["alpha"] for run in runs], runs[0].stimuli
    weights = np.array([run.networks["Weights W"] for run in runs])
    targets = {"A1": ["C1", "D1", "B3", "C3", "E2"], "G1": ["E1", "D1", "F3", "D2"]}
    for panel, (sample, others) in zip(panels, targets.items(), strict=True):
        for other in others:
            curve = weights[:, stimuli.index(sample), stimuli.index(other)]
            panel.plot(alphas, curve, ".-" if other.endswith("1") else ".--", label=sample + other)
        panel.set(title=f"Weights from {sample}", xlabel="alpha")
        panel.legend(frameon=False)
    return as_png(figure)


def _accuracy_map(panel: Axes, summary: dict[str, Any], value: str, title: str) -> None:
    categories, rows = summary["categories"], summary["relations"]
    if not rows:
        panel.set_title(title, fontsize=10)
        panel.text(0.5, 0.5, "No agent reached mastery", ha="center")
        panel.set_axis_off()
        return
    table = np.reshape([row[value] for row in rows], (len(categories), -1))
    _heat_map(panel, table, categories, title)
    panel.images[0].set_clim(summary["chance"], 1)
    panel.set(xlabel="Comparison (trained relations in bold)", ylabel="Sample")
    if len(categories) > MAX_ANNOTATED:
        panel.figure.colorbar(panel.images[0], ax=panel, shrink=0.8)
        return
    for (y, x), row in zip(np.ndindex(table.shape), rows, strict=True):
        dark = row[value] > (1 + summary["chance"]) / 2
        panel.text(
            x,
            y,
            f"{row[value]:.2f}",
            ha="center",
            va="center",
            fontsize=8,
            color="white" if dark else "black",
            weight="bold" if row["kind"] == "baseline" else "normal",
            in_layout=False,
        )


def _heat_map(panel: Axes, table: Floats, names: Sequence[str], title: str) -> None:
    panel.imshow(table, cmap="Blues")
    panel.set_xticks(range(len(names)), names)
    panel.set_yticks(range(len(names)), names)
    panel.set_title(title, fontsize=10)


def _tested(summary: dict[str, Any]) -> str:
    return f"{summary['mastered']:,} of {summary['agents']:,} agents tested"


def panels_of(count: int, across: int) -> tuple[Figure, list[Axes]]:
    across = min(count, across)
    down = math.ceil(count / across)
    figure = Figure(figsize=(4.2 * across, 4.2 * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, at + 1) for at in range(count)]


def as_png(figure: Figure) -> bytes:
    figure.savefig(content := BytesIO(), format="png")
    return content.getvalue()
