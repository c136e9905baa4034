from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.models.deep.cohorts import histories_of
from trajecta.cohort.genotypes import MISSING, Genotypes
from trajecta.features.sequences import SLOPE_DAMPING, YEARS_PER_UNIT, SequenceEncoder

TRAINING = histories_of([4] * 100)
ENCODER = SequenceEncoder.fit(TRAINING, np.arange(400), snps=True, slopes=True)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5), st.integers(0, 99))
def test_a_record_holds_values_mask_slopes_and_time(lengths, seed):
    histories = histories_of(lengths, seed, missing=0.4)
    inputs = ENCODER.encode(histories, histories.latest)
    assert_array_equal(inputs["lengths"], lengths)
    mean, sd = np.nanmean(TRAINING.values, axis=0), np.nanstd(TRAINING.values, axis=0)
    for records, start, length in zip(inputs["records"], histories.offsets, lengths, strict=False):
        values, age = histories.values[start:][:length], histories.age[start:][:length]
        assert not records[length:].any()
        assert_allclose(records[:length, :6], np.nan_to_num((values - mean) / sd), atol=1e-4)
        assert_array_equal(records[:length, 6:12], np.isnan(values))
        assert_allclose(records[:length, 18] * YEARS_PER_UNIT, age - age[0], atol=1e-5)
        for step, column in np.ndindex(length, 6):
            seen = np.flatnonzero(~np.isnan(values[: step + 1, column]))
            # Ridge regression, as least squares with one more row.
            design = [*([year, 1] for year in age[seen]), [SLOPE_DAMPING**0.5, 0]]
            slope = np.linalg.lstsq(design, [*values[seen, column].astype(float), 0])[0][0]
            assert abs(records[step, 12 + column] - slope / ENCODER.slope_sd[column]) < 1e-3


def test_genotypes_may_count_the_other_allele_or_be_absent():
    counts = TRAINING.genotypes.counts
    other = Genotypes(
        tuple(name.replace("_A", "_G") for name in TRAINING.genotypes.snps[::-1]),
        np.where(counts == MISSING, counts, 2 - counts)[:, ::-1],
    )

    def encoded(genotypes):
        return ENCODER.encode(replace(TRAINING, genotypes=genotypes), TRAINING.latest)["genotypes"]

    assert_array_equal(encoded(other), counts)
    assert_array_equal(encoded(None), np.full_like(counts, MISSING))


def test_an_unknown_covariate_is_taken_as_typical_of_the_points():
    at_risk = np.zeros((400, 3), dtype=np.float32)
    at_risk[TRAINING.latest] = 1
    known = replace(TRAINING, covariates=at_risk)
    encoder = SequenceEncoder.fit(known, known.latest, snps=False, slopes=False)
    unknown = replace(known, covariates=at_risk * np.nan)
    assert_array_equal(encoder.records(known)[known.latest], encoder.records(unknown)[known.latest])


def test_a_measure_is_estimated_until_the_person_first_has_it():
    values = histories_of([4] * 100, missing=0).values.copy()
    values[:, 1] = 2 * values[:, 0]
    whole = replace(TRAINING, values=values.copy())
    encoder = SequenceEncoder.fit(whole, np.arange(400), snps=False, slopes=True, estimate=True)
    values[np.arange(400) % 4 != 2, 1] = np.nan
    found, expected = (
        encoder.encode(own, own.latest)["records"] for own in (replace(whole, values=values), whole)
    )
    assert_allclose(found[:, :3, 1], expected[:, :3, 1], atol=0.4)
    assert_array_equal(found[:, :, 7], np.tile([0, 0, 0, 1], (100, 1)))
