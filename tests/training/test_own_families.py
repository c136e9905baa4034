import subprocess
import sys

import cloudpickle
import pytest

from tests.training.fitting import final_trainer, train
from trajecta.errors import UserError
from trajecta.training.recipes import Recipe

FAMILY = '''"""A ridge regression of my own."""
from families.shared import STRENGTH
from trajecta.features.last_visit import LastVisitEncoder
from trajecta.models.members import SoftVote, logistic
from trajecta.options import Options

class Settings(Options):
    strength: float = STRENGTH

def fit(training, settings, seed):
    rows = training.by_outcome(seed)
    encoder = LastVisitEncoder.fit(rows.histories, rows.points)
    features = encoder.encode(rows.histories, rows.points)["features"]
    fitted = logistic(settings.strength).fit(features, rows.labels, rows.weights)
    return Trained(encoder, [fitted])

class Trained(SoftVote):
    pass
'''


@pytest.fixture
def families(tmp_path, monkeypatch):
    folder = tmp_path / "study" / "families"
    folder.mkdir(parents=True)
    (folder / "shared.py").write_text("STRENGTH = 0.1")
    (folder / "mine.py").write_text(FAMILY)
    monkeypatch.chdir(folder.parent)
    return folder


def test_a_family_is_trained_like_ours_and_its_edits_are_seen(study, families):
    manifest = train(study, "mine").bundle.manifest
    assert manifest.contract["description"] == "A ridge regression of my own."
    assert manifest.lineage["parameters"]["models"] == {"mine": {"family": "mine", "strength": 0.1}}
    (families / "shared.py").write_text("STRENGTH = 0.2")
    assert Recipe.parse("other", {"family": "families.mine"}).settings.strength == 0.2


def test_a_worker_needs_no_copy_of_it(study, families, tmp_path):
    job = final_trainer(study, Recipe.parse("mine", {})).fit_and_predict, study.test.rows
    code = "import pickle, sys; fit, rows = pickle.load(sys.stdin.buffer); print(fit(rows)[0, 1])"
    done = subprocess.run(
        [sys.executable, "-c", code],
        input=cloudpickle.dumps(job),
        cwd=tmp_path,
        capture_output=True,
    )
    assert float(done.stdout) == pytest.approx(job[0](job[1])[0, 1]), done.stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("to_onnx = None", "cannot be exported to ONNX"),
        ("probabilities = lambda s, x: SoftVote.probabilities(s, x)[:, ::-1]", "differs from"),
        ("probabilities = lambda s, x: SoftVote.probabilities(s, x)[:, 1]", "for each class"),
        ("encoder = 1 / 0", r"could not be imported \(mine.py, line 18\). ZeroDivisionError"),
    ],
)
def test_a_faulty_family_is_refused_with_the_reason(study, families, body, message):
    (families / "mine.py").write_text(FAMILY.replace("pass", body))
    with pytest.raises(UserError, match=message):
        train(study, "mine")


def test_mistaken_names(families):
    (families / "ensemble.py").write_text(FAMILY)
    for family, message in {
        "shared": "needs a function fit",
        "ensemble": "Rename families/ensemble.py",
        "absent.module": "No module named 'absent'",
        "sklearn.svm.SVC": "family: classifier",
    }.items():
        with pytest.raises(UserError, match=message):
            Recipe.parse("model", {"family": family})
