from dataclasses import replace

import numpy as np
import pytest

from trajecta.inference.explanation import (
    CohortCurves,
    cohort_curves,
    driver_names,
    risk_changes,
    strongest_effects,
    typical_age,
)
from trajecta.inference.risk import RiskModel

PERSONAL = ("age", "sex", "education", "apoe4", "diagnosis")


@pytest.fixture(scope="module")
def model(risk_bundle):
    return RiskModel(risk_bundle)


@pytest.mark.parametrize("measure", ["mmse", "adas13"])
def test_a_change_is_the_risk_less_that_with_typical_scores(model, cohort, measure):
    people = cohort.histories.up_to(cohort.histories.latest[:100]).with_measures(model.measures)
    column, curve = model.measures.index(measure), cohort_curves(model.bundle).of(measure)
    values = people.values.copy()
    values[:, column] = 0 * values[:, column] + np.interp(people.age, curve["age"], curve["middle"])
    risk, typical = (
        model.predict(own).columns["risk"] for own in (people, replace(people, values=values))
    )
    changes = risk_changes(model, people)[:, column]
    np.testing.assert_allclose(changes, np.nan_to_num(risk - typical), atol=1e-6)


def test_effects_are_ranked_and_leave_out_what_was_not_measured(model, cohort):
    people = cohort.histories.up_to(cohort.histories.latest[:20]).with_measures(model.measures[:3])
    for effects in strongest_effects(model, people, 5):
        sizes = [abs(effect.change) for effect in effects]
        assert sizes == sorted(sizes, reverse=True)
        assert {effect.measure for effect in effects} <= {*people.measures, *PERSONAL}


def test_age_accounts_for_the_gap_between_the_same_scores_at_two_ages(model, cohort):
    person = cohort.histories.up_to(np.flatnonzero(cohort.current_stage == 1)[5:6])
    risks, changes = [], []
    for age in (typical_age(model), 62, 88):
        moved = replace(person, age=person.age - person.age[-1] + age)
        risks.append(model.predict(moved).columns["risk"][0])
        changes.append(risk_changes(model, moved)[0, driver_names(model).index("age")])
    assert abs(risks[2] - risks[1]) > 0.01
    np.testing.assert_allclose(changes, np.array(risks) - risks[0], atol=1e-6)


def test_curves_recover_a_known_course_and_its_spread(cohort):
    histories = cohort.histories.with_measures(("tau",))
    course = np.poly1d([0.05, -7, 300])
    values = np.random.default_rng(0).normal(course(histories.age), 2).astype(np.float32)
    curve = CohortCurves.fit(replace(histories, values=values[:, None])).of("tau")
    for line, offset in (("low", -2.563), ("middle", 0), ("high", 2.563)):
        np.testing.assert_allclose(curve[line], course(curve["age"]) + offset, atol=0.4)


def test_a_bundles_curves_are_in_recorded_units_and_within_the_scale(model, cohort):
    curves = cohort_curves(model.bundle)
    assert max(curves.of("mmse")["high"]) <= 30
    for measure in model.measures:
        curve = curves.of(measure)
        assert min(curve["low"]) < cohort.visits[measure].median() < max(curve["high"])
