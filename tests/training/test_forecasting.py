from dataclasses import replace

import numpy as np
import pytest

from tests.models.forecast.cohorts import EVERYONE, fitted, straight_lines
from trajecta.cohort.splits import is_test_person
from trajecta.errors import UserError
from trajecta.inference.forecast import ForecastModel, has_forecaster
from trajecta.training.forecasting import fit_forecaster, with_forecaster
from trajecta.training.leaderboard import SelectionSettings, rank
from trajecta.training.study import SplitSettings


def with_columns(cohort, **columns):
    return replace(cohort, visits=cohort.visits.assign(**columns))


def test_nothing_is_learned_from_test_people():
    cohort, split = straight_lines(150), SplitSettings()
    histories, marker = cohort.histories, cohort.visits["marker"]
    is_test = is_test_person(histories.subjects, split.test_fraction, split.salt)[histories.person]
    digest = fit_forecaster(cohort, split).digest
    assert fit_forecaster(with_columns(cohort, marker=marker + 9 * is_test), split).digest == digest
    assert fit_forecaster(with_columns(cohort, marker=marker + ~is_test), split).digest != digest


def test_its_size_does_not_depend_on_the_people():
    few, many = (fit_forecaster(straight_lines(people), EVERYONE) for people in (40, 400))
    assert [*map(len, few.files.values())] == [*map(len, many.files.values())]


def test_every_bundle_of_a_leaderboard_holds_it(leaderboard):
    assert all(has_forecaster(entry.bundle) for entry in leaderboard.entries.values())


def test_one_from_another_split_is_refused(study, candidates):
    other = fit_forecaster(straight_lines(30), EVERYONE)
    with pytest.raises(UserError, match="other data or settings"):
        rank(study, candidates, SelectionSettings(), other)


def test_without_later_visits_a_bundle_says_why_it_has_none(candidates):
    bundle = candidates["last_visit"].bundle
    lacking = with_forecaster(bundle, fit_forecaster(straight_lines(100, visits=1), EVERYONE))
    assert lacking.files == bundle.files
    with pytest.raises(UserError, match=r"no forecaster\. Fewer than 20 training people"):
        ForecastModel(lacking)


def test_awkward_measures_spoil_nothing():
    cohort = straight_lines(200)
    marker, person = cohort.visits["marker"], cohort.histories.person
    cohort = with_columns(
        cohort,
        constant=7.0,
        fixed=person * 1.5,
        once=marker.where(np.diff(person, prepend=-1) > 0),
        rare=marker.where(person < 21),
        mark=(marker < 40).astype(float),
        capped=marker.clip(upper=50),
        negative=-1e6 * marker,
    )
    model, histories = fitted(cohort), cohort.histories
    assert "once" not in model.forecast_measures
    with pytest.raises(UserError, match="once cannot be forecast"):
        model.forecast(histories, [1], ["once"])
    found = model.forecast(histories, [0.1, 2, 50], level=0.99)
    table = dict(zip(found.measures, np.array([found.low, found.value, found.high]).T, strict=True))
    assert np.isfinite([*table.values()]).all()
    np.testing.assert_allclose(table["constant"], 7, rtol=1e-5)
    assert np.abs(table["fixed"][1, :, 1] - 1.5 * np.arange(200)).max() < 1
    assert (table["mark"].min(), table["mark"].max()) == (0, 1)
    assert table["capped"].max() == 50
    assert table["negative"][1, :, 1] == pytest.approx(-1e6 * table["marker"][1, :, 1], rel=0.03)
