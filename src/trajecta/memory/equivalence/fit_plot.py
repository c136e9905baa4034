"""Fitted agents laid over the participants, as PNG."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from trajecta.memory.equivalence.group_fit import GroupFit
from trajecta.memory.equivalence.plots import COLOUR, as_png, panels_of
from trajecta.memory.equivalence.recording import count_trials, simulate_responses
from trajecta.memory.equivalence.relations import relations
from trajecta.memory.equivalence.responses import MAX_CHOICES, Responses

AGENTS = 300
MIN_SHARE_IN_BLOCK = 0.25  # of a stage's participants; later blocks are too noisy to draw
KIND_TICKS = {"baseline": "trained", "reflexivity": "refl.", "unrelated": "none"}


def plot_fit(fits: Mapping[str, GroupFit]) -> bytes:
    """A row for each group: training by block, and the tests by nodal distance.

    The agents are new ones that make their own choices, so a poor fit shows.
    """
    figure, panels = panels_of(2 * len(fits), 2)
    figure.set_figwidth(13)
    for at, (label, fit) in enumerate(fits.items()):
        people, (training, test) = fit.likelihood.responses, panels[2 * at : 2 * at + 2]
        seen, simulated = _trials(people), _trials(_new_agents(fit))
        _overlay(training, people, seen[~people.is_test], simulated, "block")
        _overlay(test, people, seen[people.is_test], simulated, "distance")
        training.set_title(
            f"{label or 'Everyone'}: {len(people.ids):,} participants", parse_math=False
        )
        training.set(xlabel="Training, by stage and block", ylabel="Share correct")
        test.set(
            title=f"Method: {fit.likelihood.settings.method}", xlabel="Tests, by nodal distance"
        )
    handles, labels = panels[0].get_legend_handles_labels()
    panels[0].legend(handles[:1] + handles[-1:], labels[:1] + labels[-1:], loc="lower right")
    return as_png(figure)


def _new_agents(fit: GroupFit) -> Responses:
    """The trials of agents like the group: AGENTS of them, or as many as MAX_CHOICES allows."""
    people = fit.likelihood.responses
    settings = fit.settings(people.protocol, AGENTS)
    settings = settings.model_copy(update={"max_blocks": 2 * int(people.blocks.max()) + 10})
    choices = count_trials(settings).cumsum() * people.protocol.members
    agents = max(1, int((choices <= MAX_CHOICES).sum()))
    return simulate_responses(settings.model_copy(update={"agents": agents}))


def _trials(responses: Responses) -> pd.DataFrame:
    protocol, members = responses.protocol, responses.protocol.members
    ticks = [KIND_TICKS.get(each.kind, str(each.nodal_distance)) for each in relations(protocol)]
    order = sorted(set(ticks), key=lambda tick: (tick.isdigit(), tick.zfill(2)))
    relation = responses.samples // members * len(protocol.categories)
    relation += responses.comparisons[:, 0] // members
    return pd.DataFrame(
        {
            "participant": responses.participants,
            "stage": responses.stages,
            "block": responses.blocks,
            "distance": pd.Categorical(ticks, order)[relation],
            "correct": responses.correct,
        }
    )


def _overlay(
    panel: Axes, people: Responses, seen: pd.DataFrame, simulated: pd.DataFrame, by: str
) -> None:
    """Each stage side by side: the participants' means with 95% intervals, and the agents'."""
    keys = ["stage", by]
    means = seen.groupby([*keys, "participant"])["correct"].mean()
    observed = means.groupby(keys).agg(["mean", "sem", "size"])
    common = observed["size"] >= MIN_SHARE_IN_BLOCK * observed.groupby("stage")["size"].transform(
        "max"
    )
    observed = observed[common].assign(agents=simulated.groupby(keys)["correct"].mean())
    first, ticks, names = 0, [], []
    for stage, rows in observed.groupby("stage"):
        x, name = first + np.arange(len(rows)), people.protocol.stage_labels[int(str(stage))][:14]
        panel.plot(x, rows["agents"], ".-", color=COLOUR, label="Fitted agents")
        margin = 1.96 * rows["sem"]
        panel.errorbar(x, rows["mean"], margin, fmt="ko", ms=3, lw=0.8, label="Participants")
        panel.text(x.mean(), 1.04, name, ha="center", size=8, parse_math=False)
        levels = rows.index.get_level_values(by)
        every = 1 + len(observed) // 50
        ticks += x.tolist()[::every]
        names += (levels + 1 if by == "block" else levels).tolist()[::every]
        first += max(len(rows), 3) + 1
    panel.set_xticks(ticks, names, size=8)
    panel.axhline(1 / people.protocol.shown(), color="grey", linestyle=":")
    panel.set_ylim(0, 1.1)
