import numpy as np
import pandas as pd
import pytest

from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.storage import load_cohort, save_cohort


@pytest.fixture(scope="module")
def default():
    return simulate_cohort(SimulatorSettings())


def test_is_sized_like_adni(default):
    assert len(default.histories.subjects) == 1600
    assert len(default.visits) == pytest.approx(8000, rel=0.05)
    assert default.genotypes.counts.shape == (1600, 1223)
    assert 120 <= len(default.measures) <= 135
    assert default.simulated
    assert default.visits["subject"].str.startswith("SIM-").all()


def test_scores_worsen_with_the_diagnosis_but_overlap(default):
    by_stage = default.visits.groupby("diagnosis")
    assert list(by_stage["adas13"].mean()) == pytest.approx([9, 17, 30], abs=2)
    assert by_stage["hippocampus"].mean().is_monotonic_decreasing
    assert by_stage["mmse"].max()["Dementia"] > by_stage["mmse"].median()["CN"]


def test_has_gaps_reversion_and_death(default):
    visits = default.visits
    change = pd.Series(default.stage).groupby(default.histories.person).diff()
    assert (change < 0).sum() > 10
    assert 0 < visits["hippocampus"].isna().mean() < 0.15
    assert visits["death_age"].notna().any()
    assert not (visits["age"] >= visits["death_age"]).any()
    assert (visits.groupby("subject")["age"].diff().dropna() > 0).all()


def test_depends_on_the_seed_alone(default):
    pd.testing.assert_frame_equal(simulate_cohort(SimulatorSettings()).visits, default.visits)
    other = simulate_cohort(SimulatorSettings(seed=1))
    assert not set(other.histories.subjects) & set(default.histories.subjects)
    assert not np.array_equal(other.genotypes.counts, default.genotypes.counts)


def test_survives_storage(cohort, tmp_path):
    save_cohort(cohort, tmp_path)
    loaded = load_cohort(tmp_path)
    pd.testing.assert_frame_equal(loaded.visits, cohort.visits)
    assert np.array_equal(loaded.genotypes.counts, cohort.genotypes.counts)
    assert (loaded.flow, loaded.simulated) == (cohort.flow, True)
