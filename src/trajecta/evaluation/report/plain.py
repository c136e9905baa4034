"""The leaderboards as a page, a plot and model cards."""

from html import escape
from typing import Any

import pandas as pd

from trajecta.evaluation.leaderboard import Leaderboard
from trajecta.evaluation.study import Study


def plain_report(
    studies: list[Study], boards: dict[str, Leaderboard]
) -> tuple[bytes, dict[str, Any], dict[str, bytes], dict[str, bytes]]:
    page, evidence, plots, cards = "<!doctype html><meta charset=utf-8>", {}, {}, {}
    for study in studies:
        board, side = boards[study.name], "test" if len(study.test) else "cv"
        notice = "Research software, not a medical device."
        notice += " Trained on simulated data." * study.cohort.simulated
        evidence[study.name] = {name: e.scores[side] for name, e in board.entries.items()}
        table = pd.DataFrame(evidence[study.name]).T.rename_axis("model")
        page += f"<h1>{escape(study.name)} ({side})</h1><p>{notice}</p>{table.to_html()}"
        plots[f"{study.name}.leaderboard.csv"] = table.to_csv().encode()
        for name, entry in board.entries.items():
            if entry.bundle:
                card = f"# {study.name}: {name}\n\n{notice}\n\n{side}: {entry.scores[side]}\n"
                cards[f"{study.name}.{name}.md"] = card.encode()
    return page.encode(), evidence, plots, cards
