"""One method fitted to one group of participants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trajecta.errors import UserError
from trajecta.memory.equivalence.estimation import (
    Estimates,
    GroupEstimates,
    correct_for_skew,
    estimate_group,
    estimate_participants,
    group_intervals,
)
from trajecta.memory.equivalence.likelihood import TRAINING_PARAMETERS, Likelihood
from trajecta.memory.equivalence.parameters import SCALES, agent_parameters
from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.responses import Responses
from trajecta.memory.equivalence.settings import (
    ENHANCED,
    MAX_WEIGHTS,
    VARYING,
    AgentSettings,
)

STARTS = {"k": 0.9, "theta": 0.9}  # the defaults of these two are at the end of their range


@dataclass(frozen=True, eq=False)
class GroupFit:
    likelihood: Likelihood
    names: list[str]  # of the parameters that were estimated
    first_estimates: GroupEstimates  # enough to compare methods

    @property
    def aic(self) -> float:
        people = len(self.likelihood.responses.ids)
        spreads = sum(name in VARYING and people > 1 for name in self.names)
        return 2 * (len(self.names) + spreads - self.first_estimates.log_likelihood)

    @cached_property
    def estimates(self) -> GroupEstimates:
        given = agent_parameters(self.likelihood.settings)
        return correct_for_skew(self.likelihood, given, self.names, self.first_estimates)

    @cached_property
    def parameters(self) -> dict[str, dict[str, Any]]:
        """Each estimated parameter's median, 95% interval and spread between participants."""
        given = agent_parameters(self.likelihood.settings)
        intervals = group_intervals(self.likelihood, given, self.names, self.estimates)
        described = _describe(self.names, intervals)
        for name, spread in zip(self.names, self.estimates.spreads.tolist(), strict=True):
            described[name]["spread"] = spread if name in VARYING else None
        return described

    def settings(self, protocol: Protocol, agents: int) -> AgentSettings:
        """For simulating up to this many new participants like the group."""
        fitted = self.parameters
        changes = {name: each["estimate"] for name, each in fitted.items()} | {
            "spread": {name: each["spread"] for name, each in fitted.items() if each["spread"]},
            "protocol": protocol,
            "agents": min(agents, MAX_WEIGHTS // len(protocol.stimuli) ** 2),
        }
        return AgentSettings.parse(dict(self.likelihood.settings) | changes, "fit")

    def participants(self) -> list[dict[str, Any]]:
        """Each participant's own estimates, with the shared parameters at the group's."""
        responses, points = self.likelihood.responses, self.estimates.participants.T
        given = agent_parameters(self.likelihood.settings)._replace(
            **{
                name: SCALES[name].back(x).copy()
                for name, x in zip(self.names, points, strict=True)
            }
        )
        names = [name for name in self.names if name in VARYING]
        if names:
            estimates, values = estimate_participants(self.likelihood, given, names)
        else:
            estimates, values = Estimates(*np.empty((3, *given.k.shape, 0))), self.likelihood(given)
        return [
            {
                "participant": str(responses.ids[at]),
                "group": str(responses.groups[at]) or None,
                "trials": int(responses.starts[at + 1] - responses.starts[at]),
                "log_likelihood": float(values[at]),
                **_describe(names, Estimates(*(part[at] for part in estimates))),
            }
            for at in range(len(values))
        ]


def fit_group(responses: Responses, method: str, fixed: Mapping[str, float]) -> GroupFit:
    """Estimate the parameters that this method uses, apart from the `fixed` ones."""
    used = [*TRAINING_PARAMETERS, *(("beta_t", "alpha") if method in ENHANCED else ("theta",))]
    if not (names := [name for name in used if name not in fixed]):
        raise UserError(f"Every parameter of the {method} method is fixed. Leave one to estimate.")
    values = {name: value for name, value in {**STARTS, **fixed}.items() if name in used}
    given = {"protocol": responses.protocol, "method": method, "agents": len(responses.ids)}
    likelihood = Likelihood(responses, AgentSettings.parse(given | values, "fit"))
    start = agent_parameters(likelihood.settings)
    return GroupFit(likelihood, names, estimate_group(likelihood, start, names))


def _describe(names: Sequence[str], estimates: Estimates) -> dict[str, dict[str, Any]]:
    described = {}
    for name, *scaled in zip(names, *estimates, strict=True):
        scale = SCALES[name]
        values = scale.back(np.array(scaled)).clip(scale.low, scale.high).round(8).tolist()
        described[name] = dict(zip(Estimates._fields, values, strict=True))
        described[name]["determined"] = bool(scaled[2] - scaled[1] <= scale.max_width)
    return described
