import os
from pathlib import Path

import pytest
from hypothesis import settings

import trajecta  # noqa: F401  (switches telemetry off before any test imports the stack)

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("TRAJECTA_REFERENCE_DATA")
    if not folder:
        pytest.skip("TRAJECTA_REFERENCE_DATA does not point at the public reference data")
    return Path(folder).resolve()
