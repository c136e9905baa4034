from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from trajecta.cohort.points import Points
from trajecta.cohort.table import Cohort
from trajecta.metrics.importance import MAX_MEASURES, permutation_importance

MEAN_GAP = 2 / np.sqrt(np.pi)  # between two standard normal values


def linear_model(histories, by_measure, by_age):
    """A risk that is linear in the latest values, so that each input's true move is known."""
    slopes = np.array([by_measure.get(name, 0) for name in histories.measures])

    def probabilities(own, points):
        risk = 0.5 + own.values[points] @ slopes + by_age * (own.age[points] - 75)
        return np.column_stack([1 - risk, risk])

    return SimpleNamespace(
        measures=histories.measures,
        preparation=SimpleNamespace(covariates=("male", "education"), typical_head_size=1.5e6),
        bundle=SimpleNamespace(manifest=SimpleNamespace(contract={"encoders": {}})),
        probabilities=probabilities,
    )


def people(count, measures):
    rng, rows = np.random.default_rng(0), np.arange(count)
    columns = {f"m{k}": rng.standard_normal(count) for k in range(measures)}
    columns |= {"age": rng.normal(75, 1, count), "education": rng.normal(12, 3, count)}
    cohort = Cohort(pd.DataFrame({"subject": rows.astype(str)} | columns), "known")
    return cohort.histories, Points.labelled(rows, rows, rows % 2, 3, ("no", "yes"))


@pytest.mark.parametrize("count", [200, 5000])
def test_each_move_is_the_known_one(count):
    histories, points = people(count, measures=3)
    model = linear_model(histories, {"m0": 0.01, "m2": -0.03}, by_age=0.05)
    moves = permutation_importance(model, histories, points, resamples=100).moves
    assert list(moves)[:3] == ["age", "m2", "m0"]
    for name, slope in {"age": 0.05, "m2": 0.03, "m0": 0.01, "m1": 0, "education": 0}.items():
        assert moves[name][0] == pytest.approx(slope * MEAN_GAP, rel=0.12, abs=1e-7)
    assert "sex" not in moves  # nobody has it on record


def test_many_weak_measures_are_not_ranked_as_one_and_hide_no_strong_one():
    histories, points = people(2000, measures=200)
    slopes = dict.fromkeys(histories.measures, 0.004) | {"m150": 0.03, "m199": -0.02}
    found = permutation_importance(linear_model(histories, slopes, 0), histories, points, 100)
    assert list(found.moves)[:2] == ["m150", "m199"]
    assert set(found.moves) <= {*histories.measures, "age", "education"}
    assert found.other_measures == 200 - MAX_MEASURES
    together = 0.004 * np.sqrt(found.other_measures) * MEAN_GAP
    assert found.others_together[0] == pytest.approx(together, rel=0.1)


def test_outcomes_have_no_bearing():
    histories, points = people(200, measures=2)
    model = linear_model(histories, {"m0": 0.01}, by_age=0.05)
    unknown = replace(points, chances=np.full_like(points.chances, 0.5))
    moves = [permutation_importance(model, histories, own, 50).moves for own in (points, unknown)]
    np.testing.assert_equal(*moves)


def test_a_model_of_volumes_relative_to_the_head_is_not_moved_by_its_size():
    histories, points = people(1000, measures=2)
    head, share = 1.5e6 + 1.5e5 * histories.values[:, 0], 4e-3 + 1e-4 * histories.values[:, 1]
    values = np.column_stack([head, head * share])
    histories = replace(histories, measures=("icv", "hippocampus"), values=values)

    def probabilities(own, points):
        risk = 100 * own.values[points, 1] / own.values[points, 0]
        return np.column_stack([1 - risk, risk])

    model = linear_model(histories, {}, by_age=0)
    model.probabilities = probabilities
    moves = permutation_importance(model, histories, points, resamples=50).moves
    assert moves["icv"][0] == pytest.approx(0, abs=1e-6)
    assert moves["hippocampus"][0] == pytest.approx(0.01 * MEAN_GAP, rel=0.1)
