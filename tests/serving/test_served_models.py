import shutil

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.serving.servers import TASK, versioned
from trajecta.bundle.signing import sign_bundle
from trajecta.bundle.store import MANIFEST, make_bundle
from trajecta.errors import UserError
from trajecta.serving.metrics import model_metrics
from trajecta.serving.risks import ServedRisk
from trajecta.serving.served_models import ServedModels


@pytest.fixture
def models(tmp_path, risk_bundle):
    models = ServedModels(tmp_path / "bundles")
    versioned(risk_bundle, "1").write(models.folder / TASK)
    models.refresh()
    return models


def served(models, name=None):
    models.refresh()
    return models.get(ServedRisk, name).identity.version


def test_only_a_changed_bundle_is_loaded_again(models, risk_bundle):
    first = models.models[TASK]
    models.refresh()
    assert models.models[TASK] is first
    versioned(risk_bundle, "2").write(models.folder / TASK)
    assert served(models) == "2"


@pytest.mark.parametrize("damage", ["file", "manifest", "graph"])
def test_a_damaged_successor_leaves_the_old_model_serving(models, risk_bundle, damage):
    successor = versioned(risk_bundle, "2")
    if damage == "graph":
        successor = make_bundle(successor.manifest, {**successor.files, "ensemble.onnx": b"junk"})
    successor.write(models.folder / TASK)
    if damage != "graph":
        (models.folder / TASK / (MANIFEST if damage == "manifest" else "ranges.npz")).write_text(
            "{"
        )
    assert served(models) == "1"
    assert f'trajecta_bundle_refused{{model="{TASK}"}} 1.0' in model_metrics(models)
    shutil.rmtree(models.folder / TASK)
    versioned(risk_bundle, "3").write(models.folder / TASK)
    assert (served(models), models.refused) == ("3", set())


def test_a_removed_model_goes_once_it_has_been_missed_twice(models):
    shutil.rmtree(models.folder / TASK)
    assert served(models) == "1"
    with pytest.raises(UserError, match="no risk model is served"):
        served(models)


def test_of_several_models_one_must_be_named(models, risk_bundle):
    versioned(risk_bundle, "2").write(models.folder / "other")
    assert served(models, "other") == "2"
    with pytest.raises(UserError, match=f"Choose from: {TASK}, other"):
        served(models)


def test_a_public_key_admits_only_what_it_signed(models, risk_bundle, tmp_path):
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    private, public = tmp_path / "key.pem", tmp_path / "key.pub"
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    public.write_bytes(
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    )
    strict = ServedModels(models.folder, public)
    strict.refresh()
    assert (strict.models, strict.refused) == ({}, {TASK})
    sign_bundle(models.folder / TASK, private)
    assert served(strict) == "1"
    versioned(risk_bundle, "2").write(models.folder / TASK)
    assert served(strict) == "1"
