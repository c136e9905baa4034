"""The default registry: MLflow's SQLite database and artifacts, in the workspace."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from trajecta.atomic import atomic_write
from trajecta.errors import UserError
from trajecta.registry.ledger import DamagedLedgerError

EXPERIMENT = "trajecta"
LEDGER_TAG = "trajecta.ledger"  # on that experiment: the run whose parameters are the entries
SETTLED_TAG = "trajecta.settled"  # on that run: how many entries MLflow's aliases reflect
LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")  # the last: a table is missing


@dataclass(frozen=True)
class Embedded:
    folder: Path
    scratch: Path | None = None  # a folder whose copy of the database is used instead

    @property
    def database(self) -> Path:
        return (self.scratch or self.folder) / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    def artifact(self, run: str, path: str) -> Path:
        """Where MLflow keeps that file or folder of a run."""
        return self.artifacts / run / "artifacts" / path

    def copy_database(self, scratch: Path) -> "Embedded":
        """This registry on a copy of its database in `scratch`, consistent despite any writer."""
        copy = replace(self, scratch=scratch)
        if self.database.exists():
            with self._reading() as database, closing(copy._connect()) as target:
                database.backup(target)
        return copy

    def execute(self, statement: str, *values: object) -> None:
        """Run one SQL statement, for what MLflow's client cannot do."""
        with closing(self._connect()) as database, database:
            database.execute(statement, values)

    @contextmanager
    def uploading(self, run: str) -> Iterator[Path]:
        """Yield an empty folder, whose files are then each renamed into the run's artifacts."""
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
        with self._reading() as database:
            rows = dict(database.execute(query, {"ledger": LEDGER_TAG, "settled": SETTLED_TAG}))
        settled = int(rows.pop(SETTLED_TAG, 0))
        return rows, settled

    def prepare(self) -> str:
        """Make the database ready for MLflow, and return its URI."""
        if not self.database.exists():
            self._create()
        self._relocate()
        return _uri(self.database)

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self._connect()) as database:
                yield database
        except sqlite3.Error as error:
            where = self.folder / self.database.name
            if error.sqlite_errorname in DAMAGE:
                raise DamagedLedgerError(
                    f"{where} is damaged: {error}. Restore it from a backup."
                ) from None
            raise UserError(f"{where} cannot be read: {error}.") from None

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
