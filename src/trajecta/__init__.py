"""Dementia risk from longitudinal visits, and two simulators of memory."""

import os

__version__ = "0.2.0"

# Each library reads its switch at import, so they are set before any of them can load.
# Child processes inherit them.
os.environ.update(
    BENTOML_DO_NOT_TRACK="True",
    DVC_NO_ANALYTICS="1",
    KEDRO_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    ORT_DISABLE_TELEMETRY="1",
)
