"""Keeping a folder of bundles in step with the registry's aliases, for the service to read."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from trajecta.atomic import atomic_write
from trajecta.errors import UserError
from trajecta.registry.consent import withdrawal_notice
from trajecta.registry.ledger import Ledger, Version
from trajecta.registry.refs import export_bundle, is_folder, open_model, resolve
from trajecta.registry.store import Registry
from trajecta.serving.folder import read_trusted
from trajecta.serving.polling import poll

logger = logging.getLogger(__name__)


class Follower:
    """Each model is a link in `folder`, moved in one step once its next version is checked.

    With no `refs`, it follows every champion, those of models registered later included.
    """

    def __init__(self, folder: Path, refs: Sequence[str], public_key: Path | None) -> None:
        self.folder = folder
        self.public_key = public_key
        self._every_champion = not refs
        self._names: dict[str, str] = {}  # what each registered REF is served as
        self._digests: dict[str, str] = {}  # by REF
        self._notices: set[str] = set()
        self._registry = Registry() if not refs or not all(map(is_folder, refs)) else None
        for ref in dict.fromkeys(refs):
            name = open_model(ref, public_key).manifest.name
            if name in self._names.values() or (folder / name).exists():
                name = Path(ref).name if is_folder(ref) else ref.replace("/", "@")
            if name in self._names.values() or (folder / name).exists():
                raise UserError(f"Two models would be served as {name}. Leave {ref} out.")
            if is_folder(ref):
                (folder / name).symlink_to(Path(ref).absolute())
            else:
                self._names[ref] = name

    def refresh(self) -> list[str]:
        """Follow the aliases. Returns what went wrong; such a model stays as it was."""
        if self._registry is None:
            return []
        ledger = self._registry.read()
        if self._every_champion:
            self._names |= {name: name for name, model in ledger.models.items() if model.champion}
        problems = []
        for ref in self._names:
            try:
                self._follow(self._registry, ledger, ref)
            except UserError as error:
                problems.append(str(error))
        return problems

    def _follow(self, registry: Registry, ledger: Ledger, ref: str) -> None:
        link = self.folder / self._names[ref]
        # A registry that has lost the model altogether is damaged, and is not followed.
        ledger.model(ref.replace("/", "@").partition("@")[0])
        try:
            version = resolve(ledger, ref)
        except UserError:
            link.unlink(missing_ok=True)
            self._digests.pop(ref, None)
            raise
        if version.digest != self._digests.get(ref):
            self._install(version, link)
            self._digests[ref] = version.digest
        if (notice := withdrawal_notice(registry, ledger, version)) and notice not in self._notices:
            logger.warning("Still serving: %s", notice)
            self._notices.add(notice)

    def _install(self, version: Version, link: Path) -> None:
        copy = Path(tempfile.mkdtemp(dir=self.folder, prefix="."))
        try:
            export_bundle(version.ref, copy, allow_withdrawn=True)
            read_trusted(copy, self.public_key)
        except Exception as error:
            shutil.rmtree(copy)
            raise UserError(f"{version.ref} was not taken up: {error}") from error
        previous = link.exists() and link.resolve()
        with atomic_write(link) as staged:
            staged.symlink_to(copy)
        if previous:
            shutil.rmtree(previous)


def follow_registry(
    folder: Path, refs: Sequence[str], public_key: Path | None, seconds: float
) -> Callable[[], None]:
    """Fill the new `folder` with `refs`, and keep it current. Returns the function that stops."""
    folder.mkdir()
    follower = Follower(folder, refs, public_key)
    if problems := follower.refresh():
        raise UserError("\n".join(problems))
    if not any(folder.iterdir()):
        raise UserError("No model has a champion yet. Train one with `trajecta run`.")
    return poll(follower.refresh, seconds, "the registry")
