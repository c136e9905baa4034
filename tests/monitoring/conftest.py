import pytest

from tests.monitoring.simulations import trained
from tests.training.known_studies import LEAVING, known_study


@pytest.fixture(scope="session")
def champion():
    return trained(known_study(LEAVING, 2000, seed=11)[0])
