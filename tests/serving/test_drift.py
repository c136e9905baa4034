from dataclasses import replace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.serving.servers import TASK, undiagnosed
from trajecta.features.ranges import InputRanges
from trajecta.serving.drift import MIN_PEOPLE, WINDOW, Drift


@pytest.fixture
def histories(cohort):
    return cohort.histories.with_measures(("mmse", "hippocampus"))


def watch(histories, values):
    drift = Drift(InputRanges.fit(histories))
    drift.add(replace(histories, values=values), [0.25] * len(histories.subjects))
    return drift


def test_a_shift_is_measured_in_training_deviations(histories):
    values = histories.values + np.array([0, 1.5]) * np.nanstd(histories.values, axis=0)
    drift = watch(histories, values)
    assert drift.inputs["shift"]["mmse"] == pytest.approx(0, abs=1e-4)
    assert drift.inputs["shift"]["hippocampus"] == pytest.approx(1.5, abs=1e-4)
    assert drift.inputs["unusual_ratio"]["hippocampus"] > drift.inputs["unusual_ratio"]["mmse"]
    assert drift.mean_risk == 0.25


def test_a_measure_that_few_people_have_is_only_counted_as_missing(histories):
    values = histories.values.copy()
    values[histories.offsets[MIN_PEOPLE - 1] :, 0] = np.nan
    drift = watch(histories, values)
    assert "mmse" not in drift.inputs["shift"]
    assert drift.inputs["missing_ratio"]["mmse"] == pytest.approx(1 - (MIN_PEOPLE - 1) / 400)


def test_one_person_sent_many_times_shows_nothing(histories):
    drift = Drift(InputRanges.fit(histories))
    for _ in range(2 * WINDOW):
        drift.add(histories.up_to(histories.latest[:1]), [0.5])
    assert (drift.inputs, drift.mean_risk) == ({}, None)


def test_prometheus_can_read_the_metrics(service, people):
    service.ask("/predict", {"subjects": undiagnosed(people)})
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]

    def value(name, **labels):
        (found,) = (
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )
        return found

    assert value("trajecta_model_info", model=TASK, version="3") == 1
    assert value("trajecta_bundle_refused", model=TASK) == 0
    assert value("trajecta_predictions_total", model=TASK) >= len(people)
    assert abs(value("trajecta_input_shift", model=TASK, input="age")) < 1
    assert (
        value("bentoml_service_request_total", endpoint="/predict", http_response_code="200") >= 1
    )
