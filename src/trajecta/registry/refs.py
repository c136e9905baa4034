"""From a REF (NAME, NAME@ALIAS, NAME/VERSION or a bundle folder) to its bundle."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trajecta.bundle.signing import SIGNATURE, verify_signature
from trajecta.bundle.store import MANIFEST, Bundle, DamagedBundleError, read_bundle
from trajecta.errors import UserError, unknown_name
from trajecta.registry.ledger import CHALLENGER, CHAMPION, Ledger, Version
from trajecta.registry.store import Registry

REGISTERED = re.compile(r"(?P<name>\w+)(@(?P<alias>\w+)|/v?(?P<version>\d+))?")


def open_model(ref: str, public_key: Path | None = None) -> Bundle:
    """The bundle, checked against its manifest, the ledger and, if given, a signer's key."""
    with _located(ref) as (folder, bundle):
        if public_key and verify_signature(folder, public_key).digest != bundle.digest:
            raise DamagedBundleError(f"{ref} changed while it was being read.")
        return bundle


def export_bundle(ref: str, target: Path) -> Bundle:
    """Write the bundle to `target`, with its signature if it has one."""
    with _located(ref) as (folder, bundle):
        if target.resolve() != folder.resolve():
            bundle.write(target)
            if (folder / SIGNATURE).exists():
                shutil.copyfile(folder / SIGNATURE, target / SIGNATURE)
        return bundle


def champions() -> dict[str, str]:
    """The live version of each model that has one."""
    models = Registry().read().models
    return {name: model.champion.version for name, model in models.items() if model.champion}


def is_folder(ref: str) -> bool:
    """A folder that happens to share a model's name is not taken for it, unless it is a bundle."""
    return not REGISTERED.fullmatch(ref) or Path(ref, MANIFEST).is_file()


def resolve(ledger: Ledger, ref: str) -> Version:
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
    """A registered version's folder on this machine, and its bundle."""
    with registry.fetched(version.run, version.path) as folder:
        try:
            bundle = read_bundle(folder)
        except UserError as error:
            raise DamagedBundleError(f"{version.ref}: {error}") from None
        if bundle.digest != version.digest:
            raise DamagedBundleError(
                f"{version.ref}: {folder / MANIFEST} is not the one that the ledger records."
            )
        yield folder, bundle


def load(registry: Registry, version: Version) -> Bundle:
    with stored(registry, version) as (_, bundle):
        return bundle


@contextmanager
def _located(ref: str) -> Iterator[tuple[Path, Bundle]]:
    if is_folder(ref):
        yield Path(ref), read_bundle(Path(ref))
        return
    registry = Registry()
    with stored(registry, resolve(registry.read(), ref)) as found:
        yield found
