"""The models being served: a folder of bundles, followed as it changes."""

import logging
from pathlib import Path
from typing import TypeVar, get_args

from trajecta.errors import UserError, unknown_name
from trajecta.memory.equivalence.messages import ServedAgents
from trajecta.memory.tournament.messages import ServedMemory
from trajecta.serving.folder import bundle_folders, read_trusted
from trajecta.serving.risks import ServedRisk

logger = logging.getLogger(__name__)

Model = ServedRisk | ServedMemory | ServedAgents
KINDS = {served.kind: served for served in get_args(Model)}
Kind = TypeVar("Kind", bound=Model)
Stamp = frozenset[tuple[str, int, int, int]]


class NotServedError(UserError):
    """A model that this service does not hold."""


class ServedModels:
    """A model takes its subfolder's name. One thread refreshes while any number read."""

    def __init__(self, folder: Path, public_key: Path | None = None) -> None:
        self.folder = folder
        self.public_key = public_key
        self.models: dict[str, Model] = {}
        self.refused: set[str] = set()  # where what is on disk is not what is served
        self._stamps: dict[str, Stamp] = {}

    def get(self, kind: type[Kind], name: str | None) -> Kind:
        """The model of that kind and name or, with no name, the only one of that kind."""
        models = {key: model for key, model in self.models.items() if isinstance(model, kind)}
        if name in models:
            return models[name]
        if not models:
            raise NotServedError(f"model: no {kind.kind} model is served. See GET /models.")
        if name is not None:
            raise NotServedError(f"model: {unknown_name('model', name, models)}")
        if len(models) > 1:
            raise UserError(f"model: several are served. Choose from: {', '.join(sorted(models))}.")
        return next(iter(models.values()))

    def refresh(self) -> None:
        """Take up what has changed. A model stays until its successor has loaded."""
        stamps = {folder.name: _stamp(folder) for folder in bundle_folders(self.folder)}
        # A folder is absent for an instant while it is replaced, so it must be missed twice.
        present = stamps.keys() | self._stamps.keys()
        models = {name: model for name, model in self.models.items() if name in present}
        refused = self.refused & present
        for name, stamp in stamps.items():
            if stamp == self._stamps.get(name):
                continue
            try:
                bundle = read_trusted(self.folder / name, self.public_key)
                model = models[name] = KINDS[bundle.manifest.kind](bundle)
                if isinstance(model, ServedRisk):
                    model.drift.share(f"{name}-{bundle.digest}")
            except Exception as error:  # onnxruntime's errors share no narrower base
                refused.add(name)
                outcome = "the previous one is still served" if name in models else "not served"
                logger.error("Refused the bundle of %s (%s): %s", name, outcome, error)
            else:
                refused.discard(name)
                version = bundle.manifest.version
                which = f"version {version}" if version else "unregistered"
                logger.info("Serving %s, %s, digest %.12s", name, which, bundle.digest)
        self.models, self.refused, self._stamps = models, refused, stamps


def _stamp(folder: Path) -> Stamp:
    files = ((path.name, path.stat()) for path in folder.iterdir())
    return frozenset((name, stat.st_ino, stat.st_size, stat.st_ctime_ns) for name, stat in files)
