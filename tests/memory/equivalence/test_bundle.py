import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from trajecta.bundle.store import Manifest, make_bundle
from trajecta.errors import UserError
from trajecta.memory import simulate_equivalence
from trajecta.memory.equivalence import BUILT_IN
from trajecta.memory.equivalence.bundle import (
    GRAPH,
    BoundedSettings,
    BundledAgents,
    MatchingTrial,
    bundle_population,
    run_bounded,
)

INLINE = {"classes": 2, "categories": ["A", "B"], "stages": [{"trials_per_pair": {"AB": 5}}]}


@pytest.fixture(scope="module")
def bundle():
    return bundle_population(simulate_equivalence("devany", agents=40))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"alpha": 0},
        {"alpha": 1e-20, "beta_t": 900},
        {"method": "symmetric", "max_blocks": 5},
        {"method": "max_product", "theta": 0.7},
        {"method": "absorbing"},
        {"spread": {"beta_h": 0.2, "beta_t": 0.5}, "max_blocks": 8},
    ],
)
def test_plain_onnxruntime_agrees_with_the_library(parameters):
    population = simulate_equivalence(agents=40, **parameters)
    bundle = bundle_population(population)
    onnx.checker.check_model(bundle.files[GRAPH], full_check=True)
    assert list(bundle.files) == [GRAPH]
    assert bundle.manifest.parity_error < 1e-12

    session = onnxruntime.InferenceSession(bundle.files[GRAPH])
    stimuli = bundle.manifest.contract["stimuli"]
    for shown in ["G1", "G2", "G3"], ["B3", "B1"]:
        positions = [[stimuli.index(name) for name in shown]] * len(stimuli)
        inputs = {"samples": np.arange(len(stimuli)), "comparisons": np.array(positions)}
        mean, by_agent = session.run(None, inputs)
        expected = np.array([population.probabilities(sample, shown).T for sample in stimuli])
        assert_allclose(by_agent, expected, atol=1e-12)
        assert_allclose(mean, expected.mean(axis=2), atol=1e-12)


def test_trials_are_answered_in_plain_values(bundle):
    (answer,) = BundledAgents(bundle).choose([MatchingTrial(sample="B2", comparisons=["C1", "C2"])])
    expected = simulate_equivalence("devany", agents=40).probabilities("B2", ["C1", "C2"])
    assert json.loads(json.dumps(answer)) == answer
    assert_allclose(answer["probabilities"], expected.mean(axis=0))
    assert answer["intervals"][1][0] < answer["probabilities"][1] < answer["intervals"][1][1]


@pytest.mark.parametrize(
    ("comparisons", "count", "message"),
    [
        (["C1", "C7"], 1, "Unknown stimulus 'C7'"),
        (["C1", "C1"], 1, "different stimuli"),
        (["C1", "B2"], 1, "one category"),
        (["C1", "C2"], 1001, "at most 1,000 trials"),
    ],
)
def test_bad_trials_are_named(bundle, comparisons, count, message):
    with pytest.raises(UserError, match=message):
        BundledAgents(bundle).choose([MatchingTrial(sample="A1", comparisons=comparisons)] * count)


def test_other_kinds_and_untested_agents_are_refused():
    with pytest.raises(UserError, match="is a risk model"):
        BundledAgents(make_bundle(Manifest("risk", "task", {}), {}))
    with pytest.raises(UserError, match="did not reach mastery"):
        bundle_population(simulate_equivalence(agents=3, max_blocks=1))


@pytest.mark.parametrize(("more", "mastered"), [({"protocol": INLINE}, 20), ({"max_blocks": 1}, 0)])
def test_a_bounded_simulation_gives_json(more, mastered):
    summary = run_bounded(BoundedSettings(agents=20, **more), seconds=600)
    assert json.loads(json.dumps(summary, allow_nan=False))["mastered"] == mastered


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"protocol": str(BUILT_IN["devany"])}, "Unknown protocol"),
        ({"agents": 10_001}, "request.agents"),
        ({"protocol": INLINE | {"classes": 50}}, "the limit is 500 agents"),
        ({"protocol": INLINE | {"classes": 50}, "agents": 1, "max_blocks": 99_999}, "steps"),
    ],
)
def test_the_service_refuses_paths_and_large_work(asked, message):
    with pytest.raises(UserError, match=message):
        BoundedSettings.parse(asked, "request")


def test_a_simulation_stops_at_its_deadline():
    with pytest.raises(UserError, match="ran past the limit"):
        run_bounded(BoundedSettings(agents=10_000, gamma=0.5), seconds=0)


def test_serving_needs_no_training_library(bundle, tmp_path):
    bundle.write(tmp_path)
    script = """
import sys
from pathlib import Path
sys.modules.update(dict.fromkeys("scipy pandas onnx matplotlib joblib tqdm sklearn torch".split()))
from trajecta.memory.equivalence.bundle import *
from trajecta.bundle.store import read_bundle
agents = BundledAgents(read_bundle(Path(sys.argv[1])))
agents.choose([MatchingTrial(sample="A1", comparisons=["B1", "B2"])])
print(run_bounded(BoundedSettings(agents=3), seconds=600)["mastered"])
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "3\n"
