"""What both deep families must do."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import trajecta
from tests.models.deep.cohorts import auc, cohort, histories_of, predict
from tests.training.fitting import bundle_without_head, train
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.features.encoder import from_npz, to_npz
from trajecta.inference.risk import RiskModel
from trajecta.metrics.scores import brier_score
from trajecta.models import autoencoder, cnn
from trajecta.models.contract import OUTPUT
from trajecta.models.risk_curves.curves import as_classes
from trajecta.reading import read_file
from trajecta.training.recipes import Recipe
from trajecta.training.study import SplitSettings, Study

both = pytest.mark.parametrize("family", ["cnn", "autoencoder"])
VARIANTS = {
    "cnn": ("cnn", {"members": 2}),
    "square": ("cnn", {"stem": "square", "depths": [34], "width": 2, "side": 24}),
    "hard vote": ("cnn", {"voting": "hard", "rates": [0.01, 0.03], "top": 2, "epochs": 5}),
    "refit": ("cnn", {"refit": True, "calibrate": False}),
    "autoencoder": ("autoencoder", {"members": 2}),
    "peepholes": ("autoencoder", {"peepholes": True}),
    "no decoders": ("autoencoder", {"decoders": False}),
    "no snps": ("autoencoder", {"snps": False, "slopes": False, "emphasise": False}),
}


def fit(family, training, seed=0, **settings):
    return Recipe.parse(family, {"members": 1} | settings).fit(training, seed)


@cache
def exported(variant):
    family, settings = VARIANTS[variant]
    trained = fit(family, cohort("level", 100, classes=3), **{"epochs": 2} | settings)
    return trained, trained.to_onnx().SerializeToString()


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_graph_matches_torch_whatever_else_is_in_the_batch(variant):
    trained, graph = exported(variant)
    session = onnxruntime.InferenceSession(graph)
    encoder = from_npz(type(trained.encoder), to_npz(trained.encoder))

    def served(histories, points):
        return session.run([OUTPUT], encoder.encode(histories, points))[0]

    for people in (1, 2, 11):
        for visits in (1, 3, 9, 40):
            histories = histories_of([visits] * people, seed=visits)
            expected = predict(trained, histories)
            assert_allclose(served(histories, histories.latest), expected, atol=1e-5, rtol=0)
    mixed = histories_of([1, 40, 3, 9, 2])
    alone = [served(mixed.up_to(np.array([3 + n])), np.array([2 + n])) for n in range(3)]
    alone += [served(mixed, np.array([point])) for point in mixed.latest]
    together = served(mixed, np.array([3, 4, 5, *mixed.latest]))
    assert_allclose(together, np.concatenate(alone), atol=1e-6, rtol=0)
    assert_allclose(together.sum(axis=1), 1, atol=1e-6)
    assert np.ptp(together[:, 0]) > 1e-4


@pytest.mark.parametrize("variant", ["cnn", "peepholes"])
def test_what_is_stored_holds_no_path_and_no_person(variant):
    trained, graph = exported(variant)
    stored = graph + to_npz(trained.encoder)
    for text in (str(Path(trajecta.__file__).parent), "site-packages", "person-"):
        assert text.encode() not in stored
        assert text.encode("utf-32-le") not in stored


@both
def test_it_finds_a_slope_that_the_last_visit_cannot(family):
    training, test = cohort("slope", 300, measures=12), cohort("slope", 600, seed=1, measures=12)
    baseline = Recipe.parse("last_visit", {}).fit(training, 0)
    assert auc(baseline, test) < 0.6
    assert auc(fit(family, training), test) > 0.8


@both
def test_it_finds_nothing_where_there_is_nothing(family):
    trained, test = fit(family, cohort("nothing"), members=2), cohort("nothing", 1500, seed=1)
    assert auc(trained, test) == pytest.approx(0.5, abs=0.05)
    assert predict(trained, test.histories)[:, 1].std() < 0.08


def test_the_autoencoder_finds_a_few_snps_among_many():
    training, test = cohort("snps", 400, snps=1223), cohort("snps", 600, seed=1, snps=1223)
    assert auc(fit("autoencoder", training), test) > 0.8
    assert auc(fit("autoencoder", training, snps=False), test) < 0.6


@both
def test_weights_make_up_for_censored_people(family):
    everyone = cohort("level", 1000).labelled()
    # Two in three of those who stay well are lost, so each one left counts for three.
    lost = (everyone.labels == 0) & (everyone.histories.person[everyone.points] % 3 > 0)
    weights = np.where(lost, 0.0, np.where(everyone.labels == 0, 3, 1))
    censored = replace(everyone, weights=weights)
    risk = predict(fit(family, censored, members=2, folds=2), everyone.histories, everyone.points)
    assert risk[:, 1].mean() == pytest.approx(everyone.labels.mean(), abs=0.04)


@both
def test_a_seed_repeats_whatever_the_threads(family):
    training, threads = cohort("level", 60), torch.get_num_threads()

    def risks(seed):
        return predict(fit(family, training, seed, epochs=2, device="cpu"), training.histories)

    first = risks(0)
    torch.set_num_threads(threads + 2)
    try:
        with ThreadPoolExecutor(2) as pool:
            again, other = pool.map(risks, [0, 1])
    finally:
        torch.set_num_threads(threads)
    assert_array_equal(again, first)
    assert not np.allclose(other, first)


@both
def test_it_runs_on_paquid(family, reference_data):
    task = Task(from_stage="CN", to_stage="Dementia", horizon_years=5)
    study = Study("paquid", task, read_file(reference_data / "paquid.csv"), SplitSettings(folds=2))
    risk, points = train(study, family, members=1).out_of_fold[0, :, 1], study.train
    constant = points.chances.mean(axis=0)
    assert brier_score(as_classes(risk), points) < constant.prod()


@pytest.mark.parametrize(
    ("family", "smaller"),
    [
        (cnn, {"depths": (18,), "dropouts": (0.5,), "weight_decays": (0.1,), "rates": (3e-4,)}),
        (autoencoder, {}),
    ],
)
def test_the_published_sizes_train(family, smaller):
    settings = family.PUBLISHED.model_copy(update=smaller | {"epochs": 1, "members": 1, "folds": 2})
    training = cohort("level", 16)
    risks = predict(family.fit(training, settings, 0), training.histories)
    assert_allclose(risks.sum(axis=1), 1, atol=1e-6)


@both
def test_mistakes_are_named(family, monkeypatch):
    with pytest.raises(UserError, match="needs 10 training people"):
        fit(family, cohort("level", 8))
    with pytest.raises(UserError, match="at least `members`"):
        Recipe.parse(family, {"members": 6})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match="device: auto"):
        fit(family, cohort("level", 40), device="cuda")


@both
def test_it_predicts_the_next_diagnosis_through_a_bundle(family, study):
    study = replace(study, task=Task(kind="next_diagnosis"))
    bundle = bundle_without_head(study, family, members=1)
    test = study.test.take(study.test.label >= 0)
    predicted = RiskModel(bundle).probabilities(study.cohort.histories, test.rows).argmax(axis=1)
    assert np.mean(predicted == test.label) > 0.7
