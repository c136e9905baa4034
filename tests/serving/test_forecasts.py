import pytest
from numpy.testing import assert_allclose

from trajecta.errors import UserError
from trajecta.inference.forecast import ForecastModel
from trajecta.serving.forecasts import PeopleToForecast, ServedForecasts


@pytest.fixture(scope="module")
def served(risk_bundle):
    return ServedForecasts(risk_bundle)


def test_a_request_gives_what_a_file_does(served, risk_bundle, people, cohort):
    question = PeopleToForecast(subjects=people[:5], years=[0.5, 3], level=0.5)
    histories = cohort.histories.up_to(cohort.histories.latest[:5])
    expected = ForecastModel(risk_bundle).forecast(histories, [0.5, 3], level=0.5)
    for person, own in enumerate(served.answer(question).forecasts):
        assert (list(own.measures), own.flags) == ([*expected.measures], expected.flags[person])
        for figure in ("value", "low", "high"):
            answered = [getattr(fan, figure) for fan in own.measures.values()]
            assert_allclose(answered, getattr(expected, figure)[person].T, rtol=1e-6)


def test_no_result_is_null(served):
    child = {"subject": "a", "visits": [{"age": 9, "MMSE": 28}]}
    question = PeopleToForecast(subjects=[child], years=[1], measures=["MMSE"])
    (own,) = served.answer(question).forecasts
    assert own.measures["mmse"].value == [None]
    assert own.flags[0].startswith("no result")


def test_too_much_at_once_and_a_bundle_without_one_are_refused(served, candidates, people):
    with pytest.raises(UserError, match="Send fewer people"):
        served.answer(PeopleToForecast(subjects=people[:20], years=range(1, 100)))
    without = ServedForecasts(candidates["last_visit"].bundle)
    assert without.describe() is None
    with pytest.raises(UserError, match="Train it again"):
        without.answer(PeopleToForecast(subjects=people[:1], years=[1]))
