import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.training.fitting import bundle_without_head
from trajecta.cohort.writing import write_csv
from trajecta.errors import UserError
from trajecta.inference.forecast import ForecastModel
from trajecta.inference.latent import LatentModel
from trajecta.inference.risk import RiskModel
from trajecta.training.blending import _merged
from trajecta.training.forecasting import with_forecaster

MEASURES = ["hippocampus", "mmse"]


@pytest.fixture(scope="module")
def autoencoder(study):
    return bundle_without_head(study, "autoencoder", members=2)


@pytest.fixture(scope="module")
def bundle(autoencoder, forecaster):
    return with_forecaster(autoencoder, forecaster)


@pytest.fixture(scope="module")
def latent(bundle):
    return LatentModel(RiskModel(bundle))


@pytest.fixture(scope="module")
def people(study):
    """Histories of test people, each ending at a point."""
    return study.cohort.histories.up_to(study.test.rows)


def ahead(histories, *years):
    return histories.age[histories.latest, None] + years


def test_a_persons_results_do_not_depend_on_the_others(latent, people, monkeypatch):
    codes, _ = latent.embed(people)
    values, _ = latent.reconstruct(people, ahead(people, -1, 2), MEASURES)
    assert codes.shape == (len(people.subjects), 2 * (32 + 8))
    assert len(np.unique(codes, axis=0)) == len(codes)
    monkeypatch.setattr("trajecta.inference.batches.BATCH", 1)
    assert_allclose(latent.embed(people)[0], codes, atol=1e-5)
    assert_allclose(latent.reconstruct(people, ahead(people, -1, 2), MEASURES)[0], values, 1e-5)


def test_a_single_visit_comes_back_in_its_own_units(latent, cohort):
    first = cohort.histories.up_to(cohort.offsets[:-1])
    values, _ = latent.reconstruct(first, ahead(first, 0), latent.measures)
    recorded = first.with_measures(latent.measures).values
    seen = ~np.isnan(recorded)
    assert_allclose(values[:, 0][seen], recorded[seen], rtol=1e-4, atol=1e-4)
    assert np.isfinite(values).all()


def test_it_foresees_the_next_visit_better_than_the_last_one_does(latent, study):
    histories, rows = study.cohort.histories, study.test.rows
    rows = rows[(rows != histories.latest[study.test.person])]
    rows = rows[rows - histories.offsets[histories.person[rows]] >= 2]
    values, _ = latent.reconstruct(
        histories.up_to(rows), histories.age[rows + 1, None], latent.measures
    )
    recorded = histories.with_measures(latent.measures).values
    guesses = np.array([values[:, 0] + 0 * recorded[rows], recorded[rows]])
    ours, carried = np.nanmean((guesses - recorded[rows + 1]) ** 2, axis=1)
    assert np.median(ours / carried) < 0.95


def test_the_future_is_the_forecasters_and_the_past_the_decoders(autoencoder, latent, people):
    values, _ = latent.reconstruct(people, ahead(people, -1, 0, 2), MEASURES)
    expected = ForecastModel(latent.model.bundle).forecast(people, [2], MEASURES).value
    assert_allclose(values[:, 2:], expected, rtol=1e-6)
    without = LatentModel(RiskModel(autoencoder))
    past, _ = without.reconstruct(people, ahead(people, -1, 1e-6), MEASURES)
    assert_allclose(values[:, :2], past, rtol=1e-4)
    with pytest.raises(UserError, match=r"after the latest visit needs a forecast.*Train it again"):
        without.reconstruct(people, ahead(people, -1, 2), MEASURES)


def test_values_stay_possible_and_distant_ages_are_flagged(latent, people):
    near, flags = latent.reconstruct(people, ahead(people, 1), ["mmse"])
    assert not any("extrapolated" in flag for own in flags for flag in own)
    far, flags = latent.reconstruct(people, ahead(people, -25), ["mmse"])
    assert all("extrapolated" in own[-1] for own in flags)
    assert 0 <= min(near.min(), far.min()) <= max(near.max(), far.max()) <= 30
    assert not np.allclose(near, far)


def test_a_blend_keeps_each_decoder_with_its_encoder(study, bundle, latent, people):
    small = {"family": "autoencoder", "members": 1, "epochs": 1}
    ablation = bundle_without_head(study, "ablation", decoders=False, **small)
    other = bundle_without_head(study, "other", units=8, **small)
    members = {
        own.manifest.contract["model"]: SimpleNamespace(bundle=own)
        for own in (ablation, bundle, other)
    }
    blend = _merged(members, dict.fromkeys(members, 1 / 3))
    question = people, ahead(people, -1), MEASURES
    blended = LatentModel(RiskModel(blend)).reconstruct(*question)
    assert_array_equal(blended[0], latent.reconstruct(*question)[0])
    with pytest.raises(UserError, match="decoders: false"):
        LatentModel(RiskModel(ablation)).reconstruct(*question)


def test_mistakes_are_named(study, latent, people):
    with pytest.raises(UserError, match="only an autoencoder"):
        LatentModel(RiskModel(bundle_without_head(study, "last_visit")))
    with pytest.raises(UserError, match="Did you mean 'mmse'"):
        latent.reconstruct(people, ahead(people, 0), ["mmsee"])
    for years in (np.nan, 900, -900):
        with pytest.raises(UserError, match="from 0 to 120"):
            latent.reconstruct(people, ahead(people, years), MEASURES)
    with pytest.raises(UserError, match="Check the units"):
        latent.embed(replace(people, values=people.values * 1000))


def test_it_needs_neither_torch_nor_pandas(bundle, tmp_path):
    bundle.write(tmp_path / "bundle")
    script = (
        "import sys, pathlib; from trajecta.inference import latent, risk;"
        "from trajecta.bundle import store;"
        "latent.LatentModel(risk.RiskModel(store.read_bundle(pathlib.Path('bundle'))));"
        "print({'torch', 'pandas', 'sklearn', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"


def test_the_commands(cli, bundle, latent, cohort, tmp_path):
    few = replace(cohort, visits=cohort.visits[: cohort.offsets[3]], genotypes=None)
    histories = few.histories
    write_csv(few.visits, tmp_path / "visits.csv")
    bundle.write(tmp_path / "bundle")
    common = tmp_path / "visits.csv", "--model", tmp_path / "bundle"

    cli("embed", *common, "--out", tmp_path / "codes.csv")
    codes = pd.read_csv(tmp_path / "codes.csv", index_col="subject")
    assert list(codes.index) == list(histories.subjects)
    assert_allclose(codes.filter(regex=r"^z\d"), latent.embed(histories)[0], atol=1e-5)

    asked = "--measure", "mmse", "--measure", "hippocampus", "--age", 80, "--years-ahead", -1
    rows = pd.DataFrame(
        json.loads(cli("reconstruct", *common, *asked, "--json").stdout)["reconstructions"]
    )
    assert len(rows) == 3 * 2 * 2
    for row in rows.itertuples():
        own = histories.up_to(histories.latest[histories.subjects == row.subject])
        assert row.age in (80, pytest.approx(own.age[-1] - 1))
        expected, _ = latent.reconstruct(own, np.array([[row.age]]), [row.measure])
        assert row.value == pytest.approx(expected.item(), rel=1e-4)

    cli("reconstruct", *common, "--out", tmp_path / "all.csv")
    assert len(pd.read_csv(tmp_path / "all.csv")) == 3 * len(latent.measures)
    assert "from 0 to 120" in cli("reconstruct", *common, "--age", 900, status=2).output
