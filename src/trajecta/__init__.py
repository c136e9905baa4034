"""Dementia risk from longitudinal visits, and two simulators of memory."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.api.model import Model, load_model
    from trajecta.api.training import cross_validate, fit
    from trajecta.api.visits import Visits, read
    from trajecta.errors import UserError

__version__ = "0.2.0"
__all__ = ["Model", "UserError", "Visits", "cross_validate", "fit", "load_model", "read"]

# Imported on first use, so that the command line and the service start without them.
_MODULES = {
    "Model": "api.model",
    "UserError": "errors",
    "Visits": "api.visits",
    "cross_validate": "api.training",
    "fit": "api.training",
    "load_model": "api.model",
    "read": "api.visits",
}

# Each library reads its switch at import, so they are set before any of them can load.
# Child processes inherit them.
os.environ.update(
    BENTOML_DO_NOT_TRACK="True",
    DVC_NO_ANALYTICS="1",
    KEDRO_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    ORT_DISABLE_TELEMETRY="1",
)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
