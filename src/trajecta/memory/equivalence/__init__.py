"""Simulated participants in matching-to-sample experiments on stimulus equivalence.

The model is enhanced equivalence projective simulation (Mofrad, Yazidi, Mofrad, Hammer and
Arntzen, Neural Computation, 2021). `design`, `experiments`, `graph` and `plots` are left out of
this import, because a service does without the libraries that they need.
"""

from trajecta.memory.equivalence.protocol import Protocol
from trajecta.memory.equivalence.protocol_files import BUILT_IN, load_protocol
from trajecta.memory.equivalence.result import Population
from trajecta.memory.equivalence.settings import Simulation
from trajecta.memory.equivalence.simulation import simulate, simulate_equivalence

__all__ = [
    "BUILT_IN",
    "Population",
    "Protocol",
    "Simulation",
    "load_protocol",
    "simulate",
    "simulate_equivalence",
]
