import pytest

import trajecta
from tests.workspaces import MEASURES

TASK = {"from_stage": "MCI", "to_stage": "Dementia"}


@pytest.fixture(autouse=True)
def _own_prediction_log(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", str(tmp_path / "predictions.jsonl"))
    monkeypatch.setenv("TRAJECTA_AUDIT_KEY", "key")


@pytest.fixture(scope="session")
def visits(cohort):
    return cohort.visits.drop(columns=[name for name in cohort.measures if name not in MEASURES])


@pytest.fixture(scope="session")
def model(visits):
    return trajecta.fit(visits, **TASK, family={"family": "ensemble", "trees": 20})
