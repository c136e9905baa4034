"""From a REF (NAME, NAME@ALIAS, NAME/VERSION or a bundle folder) to its bundle."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trajecta.bundle.signing import SIGNATURE, verify_signature
from trajecta.bundle.store import MANIFEST, Bundle, DamagedBundleError, read_bundle
from trajecta.errors import UserError, unknown_name
from trajecta.registry.consent import bundle_notice, withdrawal_notice
from trajecta.registry.ledger import CHALLENGER, CHAMPION, Ledger, Version
from trajecta.registry.store import Registry, find_registry

REGISTERED = re.compile(r"(?P<name>\w+)(@(?P<alias>\w+)|/v?(?P<version>\d+))?")

logger = logging.getLogger(__name__)


class DeletedBundleError(DamagedBundleError):
    """A version that the ledger records, and whose folder is gone."""


def open_model(ref: str | Path, public_key: Path | None = None) -> Bundle:
    """Load a bundle, checked against its manifest, the ledger and, if given, a signer's key.

    Logs a warning if the model used someone who has withdrawn consent.
    """
    with _located(ref) as (folder, bundle, notice):
        if public_key and verify_signature(folder, public_key).digest != bundle.digest:
            raise DamagedBundleError(f"{ref} changed while it was being read.")
    if notice:
        logger.warning("Warning: %s", notice)
    return bundle


def export_bundle(ref: str | Path, target: Path, allow_withdrawn: bool = False) -> Bundle:
    """Write the bundle to `target`, with its signature if it has one.

    Refuses a model that used someone who has withdrawn consent, unless `allow_withdrawn`.
    """
    with _located(ref) as (folder, bundle, notice):
        if notice and not allow_withdrawn:
            raise UserError(f"{ref} was not copied. {notice}")
        if target.resolve() != folder.resolve():
            bundle.write(target)
            if (folder / SIGNATURE).exists():
                shutil.copyfile(folder / SIGNATURE, target / SIGNATURE)
        return bundle


def champions() -> dict[str, str]:
    """The number of the live version, for each model that has one."""
    models = Registry().read().models
    return {name: model.champion.version for name, model in models.items() if model.champion}


def is_folder(ref: str | Path) -> bool:
    """Whether `ref` means a folder. A registered name wins over a folder; `./NAME` never does."""
    if isinstance(ref, Path) or not (parts := REGISTERED.fullmatch(ref)):
        return True
    if not Path(ref, MANIFEST).is_file():
        return False
    registry = find_registry()
    try:
        return not registry or parts["name"] not in registry.read().models
    except UserError as error:
        raise UserError(f"{error}\nIf you mean the folder, write ./{ref}.") from None


def resolve(ledger: Ledger, ref: str) -> Version:
    """The registered version that `ref` names. A bare NAME is its champion."""
    if not (parts := REGISTERED.fullmatch(ref)):
        raise UserError(f"{ref!r} is not NAME, NAME@ALIAS or NAME/VERSION.")
    name, version = parts["name"], parts["version"]
    model = ledger.model(name)
    if version is None:
        alias = parts["alias"] or CHAMPION
        if alias not in (CHAMPION, CHALLENGER):
            raise unknown_name("alias", alias, (CHAMPION, CHALLENGER))
        version = model.aliases.get(alias)
    if version not in model.versions:
        lacking = f"version {version}" if version else parts["alias"] or CHAMPION
        known = ", ".join(found.ref for found in model.versions.values())
        raise UserError(f"{name} has no {lacking}. Its versions are: {known}.")
    return model.versions[version]


@contextmanager
def stored(registry: Registry, version: Version) -> Iterator[tuple[Path, Bundle]]:
    """Yield a registered version's folder on this machine and its bundle, checked."""
    way_out = f"`trajecta models repair {version.ref}` mends it from an intact copy."
    with registry.fetched(version.run, version.path) as folder:
        if not folder.exists():
            why = "after a withdrawal of consent." if version.withdrawals else f"here. {way_out}"
            raise DeletedBundleError(f"{version.ref}: its bundle was deleted {why}")
        try:
            bundle = read_bundle(folder)
            if bundle.digest != version.digest:
                raise UserError(f"{folder / MANIFEST} is not the one that the ledger records.")
        except UserError as error:
            raise DamagedBundleError(f"{version.ref}: {error} {way_out}") from None
        yield folder, bundle


def load(registry: Registry, version: Version) -> Bundle:
    """A registered version's bundle, checked against the ledger."""
    with stored(registry, version) as (_, bundle):
        return bundle


def folder_notice(bundle: Bundle) -> str | None:
    """What the registry at hand, if there is one, says about consent for a bundle from a folder."""
    if bundle.manifest.kind != "risk" or not (registry := find_registry()):
        return None
    try:
        return bundle_notice(registry, bundle)
    except UserError as error:  # a folder still predicts while the registry is down
        return f"Withdrawals of consent could not be checked. {error}"


@contextmanager
def _located(ref: str | Path) -> Iterator[tuple[Path, Bundle, str | None]]:
    if is_folder(ref):
        bundle = read_bundle(Path(ref))
        yield Path(ref), bundle, folder_notice(bundle)
        return
    if Path(ref, MANIFEST).is_file():
        logger.warning("Using the registry's %s. For the folder, write ./%s.", ref, ref)
    registry = Registry()
    ledger = registry.read()
    version = resolve(ledger, str(ref))
    with stored(registry, version) as (folder, bundle):
        yield folder, bundle, withdrawal_notice(registry, ledger, version)
