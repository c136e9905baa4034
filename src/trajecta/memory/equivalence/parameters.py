"""The parameters in which agents may differ, and the scales on which they vary and are fitted."""

import math
from typing import Any, NamedTuple

import numpy as np

from trajecta.arrays import Floats
from trajecta.memory.equivalence.settings import VARYING, AgentSettings


class AgentParameters(NamedTuple):
    """One value an agent, of each parameter."""

    beta_h: Floats
    gamma: Floats
    k: Floats
    beta_t: Floats
    alpha: Floats
    theta: Floats

    def take(self, agents: Any) -> "AgentParameters":
        return AgentParameters(*(values[agents] for values in self))


class Scale(NamedTuple):
    """A parameter's range in a fit, and a transform that makes its effect nearly linear."""

    low: float
    high: float
    origin: float | None  # the scale is the logarithm of the distance from here, or else linear
    max_width: float  # on the scale; with a wider interval the parameter is not determined

    def forward(self, values: Any) -> Any:
        if self.origin is None:
            return values
        sign = math.copysign(1, self.low - self.origin)
        return sign * np.log(sign * (values - self.origin))

    def back(self, scaled: Any) -> Any:
        if self.origin is None:
            return scaled
        sign = math.copysign(1, self.low - self.origin)
        return self.origin + sign * np.exp(sign * scaled)


# At exactly 0, gamma and alpha remove links from the network, so the likelihood jumps there.
SCALES = {
    "beta_h": Scale(0.001, 20, 0, math.log(5)),
    "gamma": Scale(1e-9, 0.5, -0.01, math.log(1.5)),
    "k": Scale(0, 1, None, 0.5),
    "beta_t": Scale(0.05, 100, 0, math.log(5)),
    "alpha": Scale(0.001, 0.99, 1, math.log(1.5)),
    "theta": Scale(0, 1, None, 0.5),
}


def agent_parameters(settings: AgentSettings) -> AgentParameters:
    """Each agent's parameters: the settings' own, or drawn around them where there is a spread."""
    values = {name: np.full(settings.agents, float(getattr(settings, name))) for name in SCALES}
    if settings.spread:
        shape = settings.agents, len(VARYING)
        draws = np.random.default_rng([settings.seed, 1]).standard_normal(shape)
        for name, spread in settings.spread.items():
            scale, median = SCALES[name], getattr(settings, name)
            drawn = scale.back(scale.forward(median) + spread * draws[:, VARYING.index(name)])
            values[name] = drawn.clip(min(scale.low, median), max(scale.high, median))
    return AgentParameters(**values)
