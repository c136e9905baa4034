"""Kedro datasets for the project's own types.

Readers and writers are imported when they are used, so a stage loads only what it needs.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from kedro.io import AbstractDataset

from trajecta.bundle.store import Bundle, read_bundle
from trajecta.installation import describe_environment

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.training.calibration import Candidate
    from trajecta.training.failures import Failure
    from trajecta.training.leaderboard import Leaderboard
    from trajecta.training.study import Prepared

Content = TypeVar("Content")


class _OnDisk(AbstractDataset[Content, Content]):
    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self._path, self.metadata = Path(filepath), metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._path)}

    def _exists(self) -> bool:
        return self._path.exists()

    def _save_by_name(self, parts: dict[str, Any], save: Callable[[Any, Path], object]) -> None:
        shutil.rmtree(self._path, ignore_errors=True)
        self._path.mkdir(parents=True)
        for name, part in parts.items():
            save(part, self._path / name)

    def _load_by_name(self, load: Callable[[Path], Any]) -> dict[str, Any]:
        return {path.name: load(path) for path in sorted(self._path.iterdir())}


class _Trained(_OnDisk[Content]):
    """Models, saved with a record of the software that trained them in the file `environment`.

    The record stays out of the bundle, so that an identical model keeps its digest and version.
    """

    def __init__(
        self, filepath: str, environment: str | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        super().__init__(filepath, metadata)
        self._environment = environment

    def _record_environment(self) -> None:
        if self._environment:
            BytesDataset(self._environment).save(json.dumps(describe_environment()).encode())


class FolderDataset(_OnDisk[Path]):
    """The folder itself, for a reader that chooses its own files."""

    def load(self) -> Path:
        return self._path

    def save(self, data: Path) -> None:
        raise PermissionError(f"{self._path} holds input and is never written.")


class BytesDataset(_OnDisk[bytes]):
    """One file of any kind. kedro-datasets has a data set for text, and none for bytes."""

    def load(self) -> bytes:
        return self._path.read_bytes()

    def save(self, data: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(data)


class FilesDataset(_OnDisk[dict[str, bytes]]):
    """A flat folder, as file names and their contents."""

    def load(self) -> dict[str, bytes]:
        return self._load_by_name(Path.read_bytes)

    def save(self, data: dict[str, bytes]) -> None:
        self._save_by_name(data, lambda content, path: path.write_bytes(content))


class SnapshotsDataset(_OnDisk[Any]):
    """Saved as file names and their contents, and loaded as the folder, for the reader."""

    def load(self) -> Path:
        return self._path

    def save(self, data: dict[str, bytes]) -> None:
        FilesDataset(str(self._path)).save(data)


class BundleDataset(_Trained[Bundle]):
    def load(self) -> Bundle:
        return read_bundle(self._path)

    def save(self, data: Bundle) -> None:
        data.write(self._path)
        self._record_environment()


class CohortDataset(_OnDisk["Cohort"]):
    def load(self) -> "Cohort":
        from trajecta.cohort.storage import load_cohort

        return load_cohort(self._path)

    def save(self, data: "Cohort") -> None:
        from trajecta.cohort.storage import save_cohort

        save_cohort(data, self._path)


class FoldsDataset(_OnDisk["Prepared"]):
    """What every family shares in each fold, by task."""

    def load(self) -> "Prepared":
        from trajecta.training.storage import load_folds

        return self._load_by_name(load_folds)

    def save(self, data: "Prepared") -> None:
        from trajecta.training.storage import save_folds

        self._save_by_name(dict(data), save_folds)


class CandidatesDataset(_Trained[dict[str, "Candidate | Failure"]]):
    """One model's candidates, by task."""

    def load(self) -> dict[str, "Candidate | Failure"]:
        from trajecta.training.storage import load_candidate

        return self._load_by_name(load_candidate)

    def save(self, data: dict[str, "Candidate | Failure"]) -> None:
        from trajecta.training.storage import save_candidate

        self._save_by_name(data, save_candidate)
        self._record_environment()


class LeaderboardsDataset(_OnDisk[dict[str, "Leaderboard"]]):
    """Each task's leaderboard, by the task's name."""

    def load(self) -> dict[str, "Leaderboard"]:
        from trajecta.training.storage import load_leaderboard

        return self._load_by_name(load_leaderboard)

    def save(self, data: dict[str, "Leaderboard"]) -> None:
        from trajecta.training.storage import save_leaderboard

        self._save_by_name(data, save_leaderboard)
