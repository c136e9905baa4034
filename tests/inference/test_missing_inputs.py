"""Risks for people who lack a model's strongest measure, against their true risks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.training.fitting import train
from trajecta.cohort.table import Cohort
from trajecta.cohort.tasks import Task
from trajecta.inference.risk import FRAILTY, RiskModel
from trajecta.models.risk_curves.curves import curves
from trajecta.models.risk_curves.frailty import Frailties
from trajecta.training import recalibration
from trajecta.training.study import SplitSettings, Study


def simulated(people, seed):
    """A marker shows each person's constant hazard, and MMSE hints at it. Also their true risks."""
    rng = np.random.default_rng(seed)
    severity, years = rng.normal(size=(people, 1)), 1.5 * np.arange(5)
    hazard, noise = 0.05 * np.exp(1.4 * severity), rng.normal(size=(2, people, len(years)))
    columns = {
        "subject": np.char.add(f"{seed}-", np.arange(people).astype(str)).repeat(len(years)),
        "age": rng.uniform(62, 85, (people, 1)) + years,
        "diagnosis": np.where(years >= rng.exponential(1 / hazard), "Dementia", "MCI"),
        "mmse": np.round(25 - severity + 1.5 * noise[0]).clip(0, 30),
        "marker": 10 + 2 * severity + 0.3 * noise[1],
    }
    visits = pd.DataFrame({name: own.ravel() for name, own in columns.items()})
    cohort = Cohort(visits.sort_values(["subject", "age"], ignore_index=True), "")
    order = np.argsort(columns["subject"][:: len(years)])
    return cohort, -np.expm1(-3 * hazard[order, 0])


def without_marker(cohort):
    return replace(cohort, visits=cohort.visits.drop(columns="marker"))


def unaware(bundle):
    return replace(
        bundle, files={name: own for name, own in bundle.files.items() if name != FRAILTY}
    )


@pytest.fixture(scope="module")
def study():
    split = SplitSettings(test_fraction=0, folds=2)
    return Study("own", Task(from_stage="MCI"), simulated(1500, 1)[0], split)


@pytest.fixture(scope="module", params=["last_visit", "hazards"])
def bundle(request, study):
    return train(study, request.param).bundle


@pytest.mark.parametrize("first_only", [True, False])
def test_the_risk_from_a_weak_measure_alone_is_right_on_average(bundle, first_only):
    cohort, truth = simulated(3000, 2)
    histories = without_marker(cohort).histories
    points = cohort.offsets[:-1] if first_only else np.flatnonzero(cohort.stage == 1)
    truth = truth[histories.person[points]]
    before, after = (
        RiskModel(own).predict(histories, points=points).columns
        for own in (unaware(bundle), bundle)
    )
    assert before["risk"].mean() < 0.85 * truth.mean()
    assert after["risk"].mean() == pytest.approx(truth.mean(), rel=0.1)
    assert np.square(after["risk"] - truth).mean() < np.square(before["risk"] - truth).mean()
    assert after["risk_low"].mean() < truth.mean() < after["risk_high"].mean()


def test_whole_records_are_untouched_whoever_else_is_in_the_batch(bundle):
    histories = simulated(20, 3)[0].histories
    values, lacks = histories.values.copy(), np.arange(20) % 2 == 0
    values[lacks[histories.person], histories.measures.index("marker")] = np.nan
    mixed, model = replace(histories, values=values), RiskModel(bundle)
    together = model.hazards(mixed, mixed.latest)
    alone = [model.hazards(mixed, row[None])[0] for row in mixed.latest]
    np.testing.assert_allclose(together, alone, rtol=1e-5)
    plain = RiskModel(unaware(bundle)).hazards(mixed, mixed.latest)
    np.testing.assert_array_equal(together[~lacks], plain[~lacks])


def test_a_site_that_lacks_the_measure_gets_the_change_that_was_fitted(bundle, monkeypatch):
    def doubled(inputs, hazards, *_):
        return np.log(2) * np.eye(1 + inputs.shape[1], 1) * np.ones(hazards.shape[1]), 1.0

    monkeypatch.setattr(recalibration, "fit_adjustment", doubled)
    site = without_marker(simulated(100, 4)[0])
    child, at = recalibration.recalibrate(bundle, site).bundle, (site.histories, site.offsets[:-1])
    before, after = (RiskModel(own).hazards(*at)[:, 0] for own in (bundle, child))
    np.testing.assert_allclose(after, 2 * before, rtol=1e-5)


def test_averaged_hazards_give_the_mean_of_the_curves_with_deaths_too():
    edges, hazards = np.linspace(0, 10, 11), np.full((1, 2, 10), [[0.15], [0.05]])
    drawn = hazards.repeat(20_000, axis=0)
    drawn[:, 0] *= np.exp(np.random.default_rng(0).normal(0.2, 1, (len(drawn), 1)))
    hazards[:, 0] *= Frailties(np.array([0.2]), np.ones(1)).factors(hazards[:, 0], edges)
    found, expected = (curves(own, edges[:-1], edges[1::3]) for own in (hazards, drawn))
    np.testing.assert_allclose(found.risk[0], expected.risk.mean(axis=0), rtol=0.03)
    np.testing.assert_allclose(found.death[0], expected.death.mean(axis=0), rtol=0.03)
