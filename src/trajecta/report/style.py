"""The look that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, GREY, FAINT = "#1c2733", "#66727f", "#e3e8ed"
BLUE, ORANGE, GREEN = "#14629e", "#cf5c12", "#2a8a6b"
WIDTH = 3.6  # inches, which is about a phone's
_STYLE: Any = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # users' names are text, with or without dollar signs
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 2.2,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "svg.fonttype": "none",
    "svg.hashsalt": "trajecta",  # the same figure gives the same bytes, so DVC sees no change
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # An SVG's text is set by the viewer, in fonts that this machine need not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def panel(
    title: str, x: str, y: str, height: float = 3.2, left: float = 0.2
) -> tuple[Figure, Axes]:
    """A figure of one chart, with its title and the labels of its axes."""
    # Fixed margins: working them out would double the time that drawing takes.
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((left, 0.52 / height, 0.95 - left, 1 - 0.85 / height))
    figure.text(0.02, 1 - 0.2 / height, title, weight="bold", size=10.5)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(nbins=5)
    return figure, axes


def to_svg(figure: Figure, simulated: bool) -> bytes:
    mark_simulated(figure, simulated)
    buffer = BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def mark_simulated(figure: Figure, simulated: bool) -> None:
    """Figures travel without their page."""
    if simulated:
        figure.text(0.02, 0.01, "simulated", va="bottom", size=8, color=ORANGE)


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most - 10]}…{name[-9:]}"
