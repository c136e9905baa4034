from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajecta.bundle.people import PEOPLE, Fingerprints, _places
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.features.encoder import from_npz


@pytest.fixture(scope="module")
def prints(risk_bundle):
    return from_npz(Fingerprints, risk_bundle.files[PEOPLE])


@pytest.fixture(scope="module")
def trained(study):
    return np.isin(np.arange(len(study.cohort.histories.subjects)), study.train.person)


def people(histories, chosen):
    return histories.up_to(histories.latest[chosen])


def test_exactly_the_training_people_are_recognised(prints, cohort, trained):
    np.testing.assert_array_equal(prints.overlap(cohort.histories).known, trained)
    assert not prints.overlap(people(cohort.histories, ~trained)).found


def test_one_training_person_is_found_among_strangers(prints, cohort, trained):
    for person in np.flatnonzero(trained)[:20]:
        mixed = people(cohort.histories, np.append(np.flatnonzero(~trained), person))
        assert np.flatnonzero(prints.overlap(mixed).known).tolist() == [(~trained).sum()]


def test_fewer_columns_fewer_visits_and_reprocessed_scans_hide_nobody(prints, cohort, trained):
    own = people(cohort.histories, trained)
    scans = np.arange(len(own.measures)) >= own.measures.index("icv")
    variants = [
        own.with_measures(("adas13", "mmse", "faq", "moca", "hippocampus")),
        own.up_to(own.offsets[:-1]),
        replace(own, values=(own.values * (1 + 0.01 * scans)).astype(np.float32)),
    ]
    for variant in variants:
        assert prints.overlap(variant).known.mean() > 0.85
    assert prints.overlap(own.up_to(own.offsets[:-1]).with_measures(("mmse",))).found


def test_a_study_that_was_pooled_is_recognised_in_its_own_file(cohort):
    own = cohort.histories
    assert (
        Fingerprints.fit(replace(own, subjects="second:" + own.subjects)).overlap(own).known.all()
    )


def test_later_visits_hide_nobody(cohort):
    histories = cohort.histories
    prints = Fingerprints.fit(histories.up_to(histories.offsets[:-1]))
    assert prints.overlap(histories).known.mean() > 0.9


@given(st.integers(2, 10_000), st.sampled_from([("mmse",), ("mmse", "adas13", "hippocampus")]))
def test_the_same_ids_and_ages_in_another_study_are_other_people(cohort, seed, measures):
    ours = cohort.histories.with_measures(measures)
    other = simulate_cohort(SimulatorSettings(people=500, seed=seed, snps=0)).histories
    theirs = replace(ours, values=other.with_measures(measures).values[: len(ours.age)])
    assert not Fingerprints.fit(ours).overlap(theirs).found


def test_guessing_from_an_id_cannot_tell_who_was_trained_on(prints, cohort, trained, risk_bundle):
    assert not any(b"SIM-" in content for content in risk_bundle.files.values())
    histories = cohort.histories.up_to(cohort.offsets[:-1]).with_measures(("mmse",))
    marks, bits = np.unpackbits(prints.packed), prints.bits[[prints.measures.index("mmse")]]
    passes = 0
    for guess in range(15, 31):
        guessed = replace(histories, values=np.full_like(histories.values, guess))
        ((*_, places),) = _places(guessed, bits, len(marks))
        passes += marks[places].all(axis=0)
    # Even at the right age, wrong values pass, for strangers as for training people.
    assert np.mean(passes[trained] > 1) > 0.75
    assert np.mean(passes[~trained] > 0) > 0.75


def test_someone_without_a_fingerprinted_measure_is_reported_as_unchecked(prints, cohort):
    overlap = prints.overlap(cohort.histories.with_measures(("tau",)))
    assert not overlap.found
    assert not overlap.checked.any()
