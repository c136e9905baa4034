"""Fitting the agent to participants: which method, which parameters, and whether groups differ."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from trajecta.bundle.store import make_bundle
from trajecta.errors import UserError, first_few, unknown_name
from trajecta.memory.equivalence.bundle import bundle_population
from trajecta.memory.equivalence.group_fit import GroupFit, fit_group
from trajecta.memory.equivalence.parameters import SCALES
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.protocol_files import load_protocol
from trajecta.memory.equivalence.responses import AGENT_ID, Responses
from trajecta.memory.equivalence.settings import (
    METHODS,
)
from trajecta.memory.equivalence.simulation import simulate
from trajecta.memory.equivalence.trial_files import read_trials
from trajecta.memory.equivalence.trial_tables import Source
from trajecta.options import Name, Options
from trajecta.threads import map_threads

MAX_AIC_GAP = 10  # a method that is further behind the best is ruled out
MAX_GROUPS = 20
MIN_PARTICIPANTS_SAVED = 3  # a median and a spread would give away the estimates of fewer
SAVED_AGENTS = 1000


class _Saving(Options):
    name: Name


@dataclass(frozen=True, eq=False, repr=False)
class EquivalenceFit:
    """What participants' trials say about the agent's parameters.

    A parameter is a dict of `estimate`, `low` and `high`, its 95% interval, and `determined`.
    """

    protocol: Protocol
    method: str  # the best, under which everything below was estimated
    methods: list[dict[str, Any]]  # each one's `aic` and whether it is `ruled_out`, best first
    group: dict[str, dict[str, Any]]  # by parameter, for everyone together
    groups: dict[str, dict[str, dict[str, Any]]]  # likewise for each named group
    differences: list[dict[str, Any]]  # between each two groups, in each parameter
    participants: list[dict[str, Any]]
    fixed: dict[str, float]
    notes: list[str]
    _fits: dict[str, GroupFit] = field(default_factory=dict)  # everyone's is under ""

    def __repr__(self) -> str:
        medians = ", ".join(f"{name} {each['estimate']:.3g}" for name, each in self.group.items())
        return (
            f"<EquivalenceFit: {len(self.participants):,} participants, {self.method}, {medians}>"
        )

    @property
    def undetermined(self) -> list[str]:
        """The parameters that these trials cannot determine, even for everyone together."""
        return [name for name, each in self.group.items() if not each["determined"]]

    def summary(self) -> dict[str, Any]:
        """Everything as plain values. It names the participants."""
        public = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return public | {"protocol": self.protocol.name, "undetermined": self.undetermined}

    def plot(self) -> bytes:
        """A PNG of new agents like each group over its participants, by block and by distance."""
        from trajecta.memory.equivalence.fit_plot import plot_fit

        return plot_fit({name: self._fits[name] for name in self.groups or [""]})

    def save(
        self, folder: str | Path, name: str = "fitted_agents", code: Mapping[str, Any] | None = None
    ) -> None:
        """Write a bundle of new agents like the participants. It holds no trial and no id.

        `code` is the registry's description of the code, which promotion looks for.
        """
        fit, count = self._fits[""], len(self.participants)
        if count < MIN_PARTICIPANTS_SAVED:
            raise UserError(
                f"A group of {count} was not saved, since its parameters are those of a person. "
                f"Fit at least {MIN_PARTICIPANTS_SAVED} participants."
            )
        bundle = bundle_population(simulate(fit.settings(self.protocol, SAVED_AGENTS)))
        is_agent = re.compile("(.+_)?" + AGENT_ID.format(r"\d+")).fullmatch
        lineage = {"fit": {"participants": count, "group": self.group}}
        manifest = replace(
            bundle.manifest,
            name=_Saving.parse({"name": name}, "save").name,
            simulated=any(map(is_agent, fit.likelihood.responses.ids)),
            lineage=bundle.manifest.lineage | lineage | ({"code": dict(code)} if code else {}),
        )
        make_bundle(manifest, bundle.files).write(Path(folder))


def fit_equivalence(
    trials: Source | Sequence[Source],
    protocol: str | Path | Protocol | Mapping[str, Any],
    *,
    method: str | None = None,
    fix: Mapping[str, float] | None = None,
    groups: Source | None = None,
    only: str | None = None,
) -> EquivalenceFit:
    """Estimate the agent's parameters from participants' trials: files, folders or DataFrames.

    The four methods are compared, unless `method` names one. `fix` holds parameters at given
    values. `groups` is a table of `participant` and `group`, and `only` keeps one group.
    """
    protocol = load_protocol(protocol)
    sources = trials if isinstance(trials, Sequence) and not isinstance(trials, str) else [trials]
    responses, notes = read_trials(sources, protocol, groups)
    labels = list(dict.fromkeys(filter(None, responses.groups.tolist())))
    if only is not None:
        if only not in labels:
            raise unknown_name("group", only, labels)
        responses, labels = responses.select(responses.groups == only), [only]
    if len(labels) > MAX_GROUPS:
        raise UserError(f"There are {len(labels):,} groups, and the limit is {MAX_GROUPS}.")

    fixed = dict(fix or {})
    ranked = compare_methods(responses, [method] if method else METHODS, fixed)
    best = ranked[0]
    settings = best.likelihood.settings
    parts = [responses.select(responses.groups == label) for label in labels if len(labels) > 1]
    by_group = {str(part.groups[0]): fit_group(part, settings.method, fixed) for part in parts}
    groups_found = {label: fit.parameters for label, fit in by_group.items()}
    return EquivalenceFit(
        protocol,
        settings.method,
        [
            {
                "method": fit.likelihood.settings.method,
                "log_likelihood": fit.first_estimates.log_likelihood,
                "aic": fit.aic,
                "behind_best": fit.aic - best.aic,
                "ruled_out": fit.aic - best.aic > MAX_AIC_GAP,
            }
            for fit in ranked
        ],
        best.parameters,
        groups_found,
        _differences(groups_found),
        [row for fit in by_group.values() or [best] for row in fit.participants()],
        {name: getattr(settings, name) for name in fixed},
        notes + _cautions(responses, ranked, by_group),
        {"": best} | by_group,
    )


def compare_methods(
    responses: Responses, methods: Sequence[str], fixed: Mapping[str, float]
) -> list[GroupFit]:
    """Each method's fit, best first. Without a test the methods are alike, and one is fitted."""
    for name in fixed:
        if name not in SCALES:
            raise unknown_name("parameter", name, SCALES)
    methods = methods if responses.is_test.any() else methods[:1]
    fits = map_threads(lambda method: fit_group(responses, method, fixed), methods)
    progress = tqdm(fits, "methods", len(methods), leave=False, disable=None, delay=2)
    return sorted(progress, key=lambda fit: round(fit.aic, 2))


def _differences(groups: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The first group's median minus the second's, with their intervals combined (MOVER)."""
    rows = []
    for (first, ones), (second, others) in combinations(groups.items(), 2):
        for name, one in ones.items():
            other = others[name]
            gap = one["estimate"] - other["estimate"]
            below = np.hypot(one["estimate"] - one["low"], other["high"] - other["estimate"])
            above = np.hypot(one["high"] - one["estimate"], other["estimate"] - other["low"])
            low, high = float(gap - below), float(gap + above)
            rows.append(
                {"groups": [first, second], "parameter": name, "estimate": gap}
                | {"low": low, "high": high, "differs": not low <= 0 <= high}
            )
    return rows


def _cautions(
    responses: Responses, ranked: Sequence[GroupFit], by_group: Mapping[str, GroupFit]
) -> list[str]:
    notes = []
    if not responses.is_test.any():
        notes.append("There are no test trials, so nothing tells the methods apart.")
    for label, fit in {"the group": ranked[0], **by_group}.items():
        if len(fit.likelihood.responses.ids) == 1:
            notes.append(f"With one participant, the intervals of {label} are that person's only.")
    fits = {fit.likelihood.settings.method: fit for fit in ranked} | dict(by_group)
    if unsettled := [str(name) for name, fit in fits.items() if not fit.first_estimates.converged]:
        notes.append(f"The fit did not converge for {first_few(unsettled)}: take it as rough.")
    return notes
