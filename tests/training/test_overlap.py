from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.training.overlap import recognised


def people(histories, chosen):
    return histories.up_to(histories.latest[chosen])


@pytest.fixture(scope="module")
def trained(study):
    return np.isin(np.arange(len(study.cohort.histories.subjects)), study.train.person)


@pytest.fixture(scope="module")
def training(cohort, trained):
    return people(cohort.histories, trained)


def test_exactly_the_training_people_are_recognised(cohort, training):
    assert recognised(cohort.histories, training).tolist() == training.subjects.tolist()


def test_fewer_columns_fewer_visits_and_reprocessed_scans_hide_nobody(training):
    scans = np.arange(len(training.measures)) >= training.measures.index("icv")
    first_visits = training.up_to(training.offsets[:-1])
    variants = [
        training.with_measures(("adas13", "mmse", "faq", "moca", "hippocampus")),
        first_visits,
        replace(training, values=(training.values * (1 + 0.01 * scans)).astype(np.float32)),
    ]
    for variant in variants:
        assert len(recognised(variant, training)) > 0.85 * len(training.subjects)
    assert len(recognised(training.with_measures(("mmse",)), training))
    assert len(recognised(training, first_visits)) > 0.9 * len(training.subjects)


def test_a_study_that_was_pooled_is_recognised_in_its_own_file(training):
    pooled = replace(training, subjects="second:" + training.subjects)
    assert len(recognised(training, pooled)) == len(training.subjects)


@given(st.integers(2, 10_000), st.sampled_from([("mmse",), ("mmse", "adas13", "hippocampus")]))
def test_the_same_ids_and_ages_in_another_study_are_other_people(cohort, seed, measures):
    ours = cohort.histories.with_measures(measures)
    ours = replace(ours, age=ours.age.round())
    other = simulate_cohort(SimulatorSettings(people=500, seed=seed, snps=0)).histories
    theirs = replace(ours, values=other.with_measures(measures).values[: len(ours.age)])
    assert not len(recognised(theirs, ours))


def test_a_bundle_holds_nothing_about_any_one_person(study, candidates):
    """Another id for every person leaves every file as it was."""
    from tests.training.fitting import train

    visits = study.cohort.visits
    renamed = replace(
        study.cohort, visits=visits.assign(subject="x" + visits["subject"].astype(str))
    )
    other = replace(study, cohort=renamed)
    other.__dict__["is_test_person"] = study.is_test_person
    assert train(other, "last_visit").bundle.files == candidates["last_visit"].bundle.files
