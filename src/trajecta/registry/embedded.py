"""The default registry: MLflow's SQLite database and artifacts, in the workspace."""

import re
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
STATE = ".trajecta"
SCHEME = "trajecta"  # of a version's location in MLflow, which mlflow_plugin.py resolves
LOCATIONS = (  # table, column and scheme
    ("experiments", "artifact_location", "file"),
    ("runs", "artifact_uri", "file"),
    ("model_versions", "source", SCHEME),
    ("model_versions", "storage_location", SCHEME),
)
IN_ARTIFACTS = re.compile(rf"(?:file|{SCHEME})://.*/{re.escape(STATE)}/artifacts(/.*)?")
DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")  # the last: a table is missing


@dataclass(frozen=True)
class Embedded:
    folder: Path
    scratch: Path | None = None  # a folder whose copy of the database is used instead

    @classmethod
    def at(cls, uri: str) -> "Embedded | None":
        """The registry that an MLflow tracking URI names, if it is some workspace's own."""
        if not uri.startswith("sqlite:///"):
            return None
        from sqlalchemy import make_url

        database = Path(make_url(uri).database or "").resolve()
        found = cls(database.parent)
        return found if found.folder.name == STATE and found.database == database else None

    @property
    def database(self) -> Path:
        return (self.scratch or self.folder) / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    def artifact(self, run: str, path: str) -> Path:
        """Where MLflow keeps that file or folder of a run."""
        return self.artifacts / run / "artifacts" / path

    def model_uri(self, run: str, path: str) -> str:
        """The location of a version's MLflow model, which holds when the workspace is moved."""
        return SCHEME + self.artifact(run, path).as_uri().removeprefix("file")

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
        self.relocate()
        return _uri(self.database)

    def relocate(self) -> None:
        """Point MLflow's absolute paths at this folder, after a move, a copy or an upgrade.

        MLflow's client can change none of them.
        """
        here = self.artifacts.as_uri().removeprefix("file")
        with closing(self._connect()) as database, database:
            for table, column, scheme in LOCATIONS:
                query = f"SELECT DISTINCT {column} FROM {table} WHERE instr({column}, ?) != 1"
                for (old,) in database.execute(query, [scheme + here]).fetchall():
                    if found := IN_ARTIFACTS.fullmatch(old):
                        update = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                        database.execute(update, [scheme + here + (found[1] or ""), old])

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
        from mlflow import MlflowClient

        with atomic_write(self.database, overwrite=False) as staged:
            MlflowClient(_uri(staged), _uri(staged))  # which makes the tables


def _uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()
