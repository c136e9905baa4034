from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.models.deep.cohorts import histories_of
from trajecta.features.images import ImageEncoder

TRAINING = histories_of([4] * 100)
EVERY_VISIT = np.arange(400)
ENCODER = ImageEncoder.fit(TRAINING, EVERY_VISIT, TRAINING.measures, columns=5)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(0, 99))
def test_each_row_is_the_scaled_history_up_to_the_point_stretched(lengths, seed):
    histories = histories_of(lengths, seed, missing=0.4)
    lowest, robust = np.nanquantile(TRAINING.values, [0, 0.975], axis=0)
    without_estimates = replace(ENCODER, loadings=np.empty(0))
    images = without_estimates.encode(histories, np.arange(len(histories.age)))["image"]
    for point, image in enumerate(images):
        rows = slice(histories.offsets[histories.person[point]], point + 1)
        age = histories.age[rows]
        for row, values in enumerate(histories.values[rows].T):
            seen = ~np.isnan(values)
            filled = np.full(len(age), ENCODER.typical[row])
            if seen.any():
                filled = np.interp(age, age[seen], values[seen])
            scaled = ((filled - lowest[row]) / (robust[row] - lowest[row])).clip(0, 1)
            expected = np.interp(np.linspace(0, len(age) - 1, 5), np.arange(len(age)), scaled)
            assert_allclose(image[row], expected, atol=1e-5)


def test_a_measure_that_was_never_taken_is_drawn_from_its_twin():
    twins = replace(TRAINING, values=TRAINING.values[:, [0] * len(TRAINING.measures)])
    encoder = ImageEncoder.fit(twins, EVERY_VISIT, twins.measures, columns=2)
    image = encoder.draw(twins.with_measures(twins.measures[1:]))
    assert_allclose(image[:, 0, -1], image[:, 1, -1], atol=0.05)


def test_a_rare_indicator_shows_and_what_never_varied_is_ignored():
    covariates = np.zeros((400, 3), dtype=np.float32)
    covariates[:4, 0], covariates[:, 2] = 1, np.nan
    training = replace(TRAINING, covariates=covariates)
    encoder = ImageEncoder.fit(training, EVERY_VISIT, TRAINING.measures, columns=2)
    image = encoder.encode(replace(TRAINING, covariates=np.ones((400, 3))), np.array([3]))["image"]
    assert_array_equal(image[0, -3:], [[1, 1], [0, 0], [0, 0]])


def test_measures_are_found_by_name():
    reordered = TRAINING.with_measures(("other", *TRAINING.measures[::-1]))
    assert_array_equal(
        ENCODER.encode(reordered, EVERY_VISIT)["image"],
        ENCODER.encode(TRAINING, EVERY_VISIT)["image"],
    )
