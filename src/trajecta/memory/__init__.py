"""Two simulators of memory. Each loads on first use, since Numba is slow to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.memory.equivalence import simulate_equivalence
    from trajecta.memory.equivalence.fitting import fit_equivalence
    from trajecta.memory.tournament.network import TournamentMemory

__all__ = ["TournamentMemory", "fit_equivalence", "simulate_equivalence"]

_MODULES = {
    "TournamentMemory": "tournament.network",
    "simulate_equivalence": "equivalence",
    "fit_equivalence": "equivalence.fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
