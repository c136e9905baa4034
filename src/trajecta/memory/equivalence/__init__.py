"""Simulated participants in matching-to-sample experiments on stimulus equivalence.

The model is enhanced equivalence projective simulation (Mofrad, Yazidi, Mofrad, Hammer and
Arntzen, Neural Computation, 2021). `design`, `experiments`, `fitting`, `graph` and the plots
are left out of this import, because a service does without the libraries that they need.
"""

from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.protocol_files import BUILT_IN, load_protocol
from trajecta.memory.equivalence.result import Population
from trajecta.memory.equivalence.settings import AgentSettings
from trajecta.memory.equivalence.simulation import simulate, simulate_equivalence

__all__ = [
    "BUILT_IN",
    "AgentSettings",
    "Population",
    "Protocol",
    "load_protocol",
    "simulate",
    "simulate_equivalence",
]
