import subprocess
import sys
from dataclasses import replace

import pytest

from tests.registry.studies import change_one_byte, memory, write_keys
from trajecta.bundle.signing import SIGNATURE, SignatureError, sign_bundle, verify_signature
from trajecta.bundle.store import make_bundle
from trajecta.errors import UserError


@pytest.fixture
def signed(tmp_path):
    private, public = write_keys(tmp_path / "key")
    memory().write(tmp_path / "bundle")
    for _ in range(2):  # a second signature must not cover the first
        sign_bundle(tmp_path / "bundle", private)
    return tmp_path / "bundle", public


def test_the_standards_own_tool_accepts_the_signature(signed):
    folder, public = signed
    assert verify_signature(folder, public).digest == memory().digest
    options = ["--signature", folder / SIGNATURE, "--public_key", public]
    subprocess.run(
        [sys.executable, "-m", "model_signing", "verify", "key", folder, *options], check=True
    )


def test_another_key_or_no_signature_is_refused(signed, tmp_path):
    folder, public = signed
    with pytest.raises(SignatureError, match="does not hold"):
        verify_signature(folder, write_keys(tmp_path / "other")[1])
    (folder / SIGNATURE).unlink()
    with pytest.raises(SignatureError, match="not signed"):
        verify_signature(folder, public)


def test_a_consistent_but_different_bundle_is_refused(signed):
    folder, public = signed
    signature = (folder / SIGNATURE).read_bytes()
    make_bundle(replace(memory().manifest, version="9"), memory().files).write(folder, force=True)
    (folder / SIGNATURE).write_bytes(signature)
    with pytest.raises(SignatureError, match=r"manifest\.json"):
        verify_signature(folder, public)


def test_a_damaged_signature_is_refused(signed):
    folder, public = signed
    signature = (folder / SIGNATURE).read_bytes()
    change_one_byte(folder / SIGNATURE, signature.index(b'"sig"') + 40)
    for content in ((folder / SIGNATURE).read_bytes(), b"", b"{}", b"[]", b"1", signature[:-30]):
        (folder / SIGNATURE).write_bytes(content)
        with pytest.raises(SignatureError):
            verify_signature(folder, public)


def test_the_wrong_half_of_a_pair_says_so(signed):
    folder, public = signed
    with pytest.raises(UserError, match="private key"):
        sign_bundle(folder, public)
    with pytest.raises(UserError, match="public key"):
        verify_signature(folder, public.with_suffix(".pem"))
