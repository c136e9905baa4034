from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.features.encoder import from_npz
from trajecta.training.overlap import PEOPLE, Fingerprints, _places


@pytest.fixture(scope="module")
def stored(risk_bundle):
    return from_npz(Fingerprints, risk_bundle.files[PEOPLE])


@pytest.fixture(scope="module")
def prints(study):
    return Fingerprints.fit(study.cohort.histories, study.train.person, sharp=True)


def of_everyone(histories, sharp=True):
    return Fingerprints.fit(histories, histories.person, sharp)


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
    assert of_everyone(replace(own, subjects="second:" + own.subjects)).overlap(own).known.all()


def test_later_visits_hide_nobody(cohort):
    histories = cohort.histories
    prints = of_everyone(histories.up_to(histories.offsets[:-1]))
    assert prints.overlap(histories).known.mean() > 0.9


@given(st.integers(2, 10_000), st.sampled_from([("mmse",), ("mmse", "adas13", "hippocampus")]))
def test_the_same_ids_and_ages_in_another_study_are_other_people(cohort, seed, measures):
    ours = cohort.histories.with_measures(measures)
    other = simulate_cohort(SimulatorSettings(people=500, seed=seed, snps=0)).histories
    theirs = replace(ours, values=other.with_measures(measures).values[: len(ours.age)])
    assert not any(of_everyone(ours, sharp).overlap(theirs).found for sharp in (True, False))


def test_a_bundle_alone_recognises_training_people(stored, cohort, trained):
    overlap = stored.overlap(cohort.histories)
    assert overlap.known[trained].mean() > 0.95
    assert not overlap.known[~trained].any()
    assert stored.overlap(people(cohort.histories, trained).with_measures(("mmse",))).found
    assert not stored.overlap(people(cohort.histories, ~trained)).found


def test_no_score_can_be_read_from_a_bundle(stored, cohort, trained, risk_bundle):
    """Not by someone who knows the id and the age, and has a second version of the model too."""
    assert not any(b"SIM-" in content for content in risk_bundle.files.values())
    earlier = Fingerprints.fit(cohort.histories, np.flatnonzero(trained)[:-20])
    histories = cohort.histories.up_to(cohort.offsets[:-1]).with_measures(("adas13",))
    passes = 0
    for guess in range(40):
        guessed, passed = replace(histories, values=np.full_like(histories.values, guess)), True
        for version in (stored, earlier):
            marks = np.unpackbits(version.packed)
            bits = version.bits[[version.measures.index("adas13")]]
            ((*_, places),) = _places(guessed, bits, len(marks))
            passed &= marks[places].all(axis=0)
        passes += passed
    assert passes.min() >= 5
    assert passes[trained].mean() == pytest.approx(passes[~trained].mean(), abs=1.5)


def test_someone_without_a_fingerprinted_measure_is_reported_as_unchecked(prints, cohort):
    overlap = prints.overlap(cohort.histories.with_measures(("tau",)))
    assert not overlap.found
    assert not overlap.checked.any()
