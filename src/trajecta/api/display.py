"""How the interface's objects show at a prompt and in a notebook."""

from functools import partial
from html import escape
from io import BytesIO
from textwrap import fill
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Summarised:
    """Shows as a title over a table of facts. They never describe one person."""

    def _summary(self) -> tuple[str, dict[str, str]]:
        """The title, and each fact by its label. An empty fact is not shown."""
        raise NotImplementedError

    def __repr__(self) -> str:
        title, facts = self._summary()
        lines = (
            fill(f"{label}: {fact}", 100, initial_indent="  ", subsequent_indent="    ")
            for label, fact in facts.items()
            if fact
        )
        return "\n".join([title, *lines])

    def _repr_html_(self) -> str:
        title, facts = self._summary()
        table = pd.Series({label: fact for label, fact in facts.items() if fact}).to_frame()
        return f"<p><strong>{escape(title)}</strong></p>{table.to_html(header=False, border=0)}"


def displayable(figure: "Figure") -> "Figure":
    """A notebook otherwise shows a figure only after pyplot has been used."""
    vars(figure)["_repr_png_"] = partial(_png, figure)
    return figure


def _png(figure: "Figure") -> bytes:
    figure.savefig(buffer := BytesIO(), format="png")
    return buffer.getvalue()
