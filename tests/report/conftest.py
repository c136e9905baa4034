import pytest
from joblib import parallel_config

from tests.report.reports import SCORES, with_visits


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    """Starting workers would take longer than making a report."""
    with parallel_config(backend="sequential"):
        yield


@pytest.fixture(scope="module")
def plain(study):
    """No imaging, site or sex."""
    return with_visits(study, study.cohort.visits[SCORES])
