"""Signatures in the OpenSSF model-signing format, made with an elliptic-curve key."""

import shutil
import tempfile
from pathlib import Path

from trajecta.bundle.store import SIGNATURE as SIGNATURE
from trajecta.bundle.store import Bundle, DamagedBundleError, read_bundle
from trajecta.errors import UserError

MAKING_KEYS = (
    "Make a pair with `openssl ecparam -name prime256v1 -genkey -noout -out key.pem` and "
    "`openssl ec -in key.pem -pubout -out key.pub`."
)


class SignatureError(DamagedBundleError):
    """A bundle that the given key has not signed."""


def sign_bundle(folder: Path, private_key: Path) -> Path:
    """Write the signature into the bundle's folder, and return its path."""
    from model_signing import hashing, signing

    read_bundle(folder)
    try:
        signer = signing.Config().use_elliptic_key_signer(private_key=private_key)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, AttributeError):
        raise UserError(
            f"{private_key} is not an unencrypted elliptic-curve private key. {MAKING_KEYS}"
        ) from None
    signer.set_hashing_config(hashing.Config().set_ignored_paths(paths=[SIGNATURE]))  # type: ignore[no-untyped-call]
    signer.sign(folder, folder / SIGNATURE)
    return folder / SIGNATURE


def verify_signature(folder: Path, public_key: Path) -> Bundle:
    """The bundle in `folder`, if that key signed exactly these files."""
    from cryptography.exceptions import InvalidSignature
    from model_signing import verifying

    try:
        verifier = verifying.Config().use_elliptic_key_verifier(public_key=public_key)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, AttributeError):
        raise UserError(
            f"{public_key} is not an elliptic-curve public key. {MAKING_KEYS}"
        ) from None
    read_bundle(folder)
    if not (folder / SIGNATURE).is_file():
        raise SignatureError(f"{folder} is not signed. Sign it with `trajecta models sign`.")
    # On a private copy, so that the files cannot change between the check and their use.
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "bundle"), copy_function=shutil.copyfile)
        try:
            verifier.verify(copy, copy / SIGNATURE)
        except (ValueError, LookupError, TypeError, InvalidSignature) as error:
            raise SignatureError(
                f"The signature of {folder} does not hold for {public_key}. {error}".strip()
            ) from None
        return read_bundle(copy)
