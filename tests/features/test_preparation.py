from dataclasses import replace

import numpy as np
import pytest

from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.features.mixed_model import MixedModel
from trajecta.features.preparation import Preparation

MEASURES = ("mmse", "icv", "hippocampus", "lh_entorhinal_thickness")


def histories_with(offset):
    settings = SimulatorSettings(people=1500, snps=0, scanner_offset=offset)
    return simulate_cohort(settings).histories.with_measures(MEASURES)


def slopes_of_switchers(histories, measure):
    """The fitted yearly change of each person whose scanner changed during follow-up."""
    values = histories.values[:, MEASURES.index(measure)]
    fit = MixedModel(histories.age, histories.offsets, "numba").fit(values, 1)
    spans = map(slice, histories.offsets[:-1], histories.offsets[1:])
    effects = [
        fit.random_effects(histories.age[rows], values[rows])[1]
        for rows in spans
        if len(set(histories.scanner[rows])) > 1
    ]
    return (fit.coefficients[1] + np.array(effects)) / fit.scale


@pytest.mark.parametrize("measure", MEASURES[2:])
def test_a_four_percent_scanner_offset_leaves_slopes_as_they_were(measure):
    clean, shifted = histories_with(0), histories_with(0.04)
    preparation = Preparation.fit(shifted)
    unadjusted = replace(preparation, scanner_factors=np.ones_like(preparation.scanner_factors))
    truth = slopes_of_switchers(unadjusted.apply(clean), measure)

    def bias(prepared):
        return abs(slopes_of_switchers(prepared, measure).mean() / truth.mean() - 1)

    assert bias(unadjusted.apply(shifted)) > 0.15
    assert bias(preparation.apply(shifted)) < 0.06
    as_without = Preparation.fit(clean).apply(clean)
    assert slopes_of_switchers(preparation.apply(shifted), measure) == pytest.approx(
        slopes_of_switchers(as_without, measure), abs=0.02 * abs(truth.mean())
    )


def test_volumes_alone_are_divided_by_head_size():
    histories = histories_with(0)
    preparation = Preparation.fit(histories)
    larger = replace(histories, values=histories.values * np.float32([1, 1.2, 1.2, 1]))
    before, after = preparation.apply(histories).values, preparation.apply(larger).values
    np.testing.assert_allclose(after[:, [0, 2, 3]], before[:, [0, 2, 3]], rtol=1e-5)
    np.testing.assert_array_equal(before[:, 0], histories.values[:, 0])
