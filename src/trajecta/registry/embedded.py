"""The default registry: MLflow's SQLite database and artifacts, in the workspace."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from trajecta.atomic import atomic_write
from trajecta.errors import UserError

EXPERIMENT = "trajecta"
LEDGER_TAG = "trajecta.ledger"  # on that experiment: the run whose parameters are the entries
SETTLED_TAG = "trajecta.settled"  # on that run: how many entries MLflow's aliases reflect
LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class Embedded:
    folder: Path

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    def artifact(self, run: str, path: str) -> Path:
        return self.artifacts / run / "artifacts" / path

    @contextmanager
    def uploading(self, run: str) -> Iterator[Path]:
        """Each file is renamed into place, so writing it a second time never exposes half of it."""
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".uploading-") as scratch:
            yield Path(scratch)
            for file in [path for path in Path(scratch).rglob("*") if path.is_file()]:
                target = self.artifact(run, str(file.relative_to(scratch)))
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)

    def read_ledger(self) -> tuple[dict[str, str], int]:
        """The entries and the settled count, read directly: importing MLflow takes seconds."""
        if not self.database.exists():
            return {}, 0
        run = "SELECT value FROM experiment_tags WHERE key = :ledger"
        query = (
            f"SELECT key, value FROM params WHERE run_uuid IN ({run}) UNION ALL "
            f"SELECT key, value FROM tags WHERE run_uuid IN ({run}) AND key = :settled"
        )
        try:
            with closing(self._connect()) as database:
                rows = dict(database.execute(query, {"ledger": LEDGER_TAG, "settled": SETTLED_TAG}))
        except sqlite3.Error as error:
            raise UserError(f"{self.database} cannot be read: {error}.") from None
        settled = int(rows.pop(SETTLED_TAG, 0))
        return rows, settled

    def prepare(self) -> str:
        """Make the database ready for MLflow, and return its URI."""
        if not self.database.exists():
            self._create()
        self._relocate()
        return _uri(self.database)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.database, timeout=60)
        database.text_factory = lambda text: text.decode(errors="replace")  # to name a bad entry
        return database

    def _create(self) -> None:
        """Built aside and linked into place, so a kill never leaves half a schema."""
        from mlflow.store.db.utils import _initialize_tables
        from sqlalchemy import create_engine

        with atomic_write(self.database, overwrite=False) as staged:
            engine = create_engine(_uri(staged))
            _initialize_tables(engine)
            engine.dispose()

    def _relocate(self) -> None:
        """MLflow stores absolute paths, which a moved or copied workspace must not follow."""
        new = self.artifacts.as_uri()
        with closing(self._connect()) as database, database:
            query = "SELECT artifact_location FROM experiments WHERE name LIKE ?"
            for (old,) in set(database.execute(query, [f"{EXPERIMENT}%"])) - {(new,)}:
                if not old.endswith(f"/{self.folder.name}/{self.artifacts.name}"):
                    continue
                for table, column in LOCATIONS:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old, "new": new},
                    )


def _uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()
