"""What `mlflow.pyfunc.load_model` loads. Registered versions name this module: never move it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trajecta.bundle.store import Bundle, DamagedBundleError
from trajecta.registry.mlflow_models import BUNDLE
from trajecta.registry.refs import open_model

Parameters = dict[str, Any] | None


class Risks:
    """Visits in, and the table of `trajecta predict` out."""

    def __init__(self, bundle: Bundle) -> None:
        from trajecta.api.model import Model

        self.model = Model(bundle)

    def predict(self, visits: pd.DataFrame, params: Parameters = None) -> pd.DataFrame:
        return self.model.predict(visits, **params or {})


class Recalls:
    """A `cue` in each row, and what the tournament memory recalls for it."""

    def __init__(self, bundle: Bundle) -> None:
        from trajecta.memory.tournament.bundle import StoredMemory

        self.model = StoredMemory(bundle)

    def predict(self, cues: pd.DataFrame, params: Parameters = None) -> pd.DataFrame:
        from trajecta.memory.tournament.bundle import RecallRequest

        asked = {"cues": [row["cue"] for row in _rows(cues)], **(params or {})}
        return pd.DataFrame(self.model.recall(RecallRequest.parse(asked, "input")), dtype=object)


class Choices:
    """A `sample` and its `comparisons` in each row, and the agents' chance of each choice."""

    def __init__(self, bundle: Bundle) -> None:
        from trajecta.memory.equivalence.bundle import BundledAgents

        self.model = BundledAgents(bundle)

    def predict(self, trials: pd.DataFrame, params: Parameters = None) -> pd.DataFrame:
        from trajecta.memory.equivalence.bundle import MatchingTrial

        asked = [MatchingTrial.parse(row, "trial") for row in _rows(trials)]
        return pd.DataFrame(self.model.choose(asked))


def _load_pyfunc(path: str, model_config: dict[str, Any]) -> object:
    """MLflow's name for a loader. It warns of a withdrawal of consent, as the commands do."""
    bundle = open_model(Path(path, BUNDLE))
    if bundle.digest != model_config["digest"]:
        raise DamagedBundleError(f"The bundle in {path} is not the one that was registered.")
    kinds = {"risk": Risks, "tournament": Recalls, "equivalence": Choices}
    return kinds[bundle.manifest.kind](bundle)


def _rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    plain = table.map(lambda cell: cell.tolist() if isinstance(cell, np.ndarray) else cell)
    return plain.to_dict("records")
