from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.models.deep.cohorts import auc, cohort, predict
from trajecta.features.encoder import from_npz, to_npz
from trajecta.models import snapshot
from trajecta.models.contract import OUTPUT

each_learner = pytest.mark.parametrize("learner", ["forest", "ridge", "network"])


@each_learner
def test_it_learns_from_snps(learner):
    settings = snapshot.Settings(learner=learner, trees=20)
    trained = snapshot.fit(cohort("snps", 400), settings, 0)
    assert auc(trained, cohort("snps", seed=1)) > 0.8
    assert trained.holds_rows == (learner == "forest")


@each_learner
@pytest.mark.parametrize(("classes", "snps", "calibrate"), [(2, 12, True), (3, 0, False)])
def test_the_graph_matches(learner, classes, snps, calibrate):
    training = cohort("level", 100, classes=classes, snps=snps)
    settings = snapshot.Settings(learner=learner, trees=10, calibrate=calibrate)
    trained = snapshot.fit(training, settings, 0)
    session = onnxruntime.InferenceSession(trained.to_onnx().SerializeToString())
    encoder = from_npz(type(trained.encoder), to_npz(trained.encoder))
    for histories in (training.histories, replace(training.histories, genotypes=None)):
        (served,) = session.run([OUTPUT], encoder.encode(histories, histories.latest))
        assert_allclose(served, predict(trained, histories), atol=1e-5, rtol=0)


def test_it_sees_no_history():
    training = cohort("slope", 100, missing=0)
    trained, histories = snapshot.fit(training, snapshot.Settings(), 0), training.histories
    values = np.zeros_like(histories.values)
    values[histories.latest] = histories.values[histories.latest]
    assert_array_equal(
        predict(trained, replace(histories, values=values)), predict(trained, histories)
    )
