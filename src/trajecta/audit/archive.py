"""A backup's file: a ZIP archive, with a manifest that holds the SHA-256 of everything in it."""

import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from pydantic import AfterValidator, BaseModel, NonNegativeInt

from trajecta.errors import UserError

FORMAT_VERSION = 1
MANIFEST = "trajecta-backup.json"
COMMENT = b"trajecta-backup"  # the archive's comment, and so the file's last bytes
MAX_MANIFEST_BYTES = 1 << 29  # some two million files
BLOCK = 1 << 20
METHODS = (ZIP_STORED, ZIP_DEFLATED)


def _relative(name: str) -> str:
    if "\0" in name or {"", ".", ".."}.intersection(name.split("/")):
        raise ValueError(f"{name!r} is not a path inside the workspace")
    return name


Name = Annotated[Any, AfterValidator(lambda name: _relative(str(name)))]


class StoredFile(BaseModel):
    sha256: str
    size: NonNegativeInt
    executable: bool


class Contents(BaseModel):
    """The manifest of a backup."""

    format_version: int = FORMAT_VERSION
    trajecta: str  # the release that wrote it
    made: str  # ISO 8601, in UTC
    head: str  # the ledger's
    has_data: bool
    from_server: bool
    folders: list[Name] = []  # so that empty ones come back too
    files: dict[Name, StoredFile] = {}


class ArchiveWriter:
    def __init__(self, archive: ZipFile, contents: Contents) -> None:
        self._archive, self.contents = archive, contents

    def add(self, name: str, blocks: Iterable[bytes], executable: bool = False) -> None:
        """Store a file under `name`, its path in the workspace."""
        digest, size = sha256(), 0
        with self._archive.open(_member(name), "w", force_zip64=True) as member:
            for block in blocks:
                digest.update(block)
                size += member.write(block)
        stored = StoredFile(sha256=digest.hexdigest(), size=size, executable=executable)
        self.contents.files[name] = stored


@contextmanager
def write_archive(file: Path, contents: Contents) -> Iterator[ArchiveWriter]:
    """Create `file`, readable by its owner alone, and yield the writer that fills it."""
    file.touch(0o600)
    with file.open("wb") as stream:
        with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.comment = COMMENT
            yield ArchiveWriter(archive, contents)
            archive.writestr(MANIFEST, json.dumps(contents.model_dump(), indent=1))
        stream.flush()
        os.fsync(stream.fileno())


def is_backup(file: Path) -> bool:
    """Whether `trajecta backup` wrote the file, going by its last bytes."""
    with file.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - len(COMMENT)))
        return stream.read() == COMMENT and file.stat().st_size > len(COMMENT)


def read_contents(file: Path) -> Contents:
    """The manifest of the backup in `file`."""
    with _opened(file) as (_, contents):
        return contents


def extract(file: Path, folder: Path, wanted: Callable[[str], bool] = bool) -> Contents:
    """Unpack a backup, or its `wanted` paths, into a new folder, checking each file's hash.

    Only plain files and folders are made, all inside `folder` and private to their owner.
    """
    with _opened(file) as (archive, contents):
        files = {name: stored for name, stored in contents.files.items() if wanted(name)}
        needed, free = sum(f.size for f in files.values()), shutil.disk_usage(folder.parent).free
        if needed > free:
            raise UserError(f"{file} unpacks to {needed:,} bytes, and only {free:,} are free.")
        paths = map(Path, (*filter(wanted, contents.folders), *(Path(n).parent for n in files)))
        for path in sorted({each for own in {Path(), *paths} for each in (own, *own.parents)}):
            (folder / path).mkdir(0o700)
        for name, stored in files.items():
            digest = sha256()
            (folder / name).touch(0o700 if stored.executable else 0o600, exist_ok=False)
            with archive.open(_member(name)) as member, (folder / name).open("wb") as target:
                while target.tell() <= stored.size and (block := member.read(BLOCK)):
                    digest.update(block)
                    target.write(block)
            if digest.hexdigest() != stored.sha256:
                raise BadZipFile(f"{name} is not the file that was backed up")
        return contents


@contextmanager
def _opened(file: Path) -> Iterator[tuple[ZipFile, Contents]]:
    try:
        with ZipFile(file) as archive:
            if any(m.compress_type not in METHODS or m.header_offset < 0 for m in archive.filelist):
                raise BadZipFile("its list of files is corrupt")
            with archive.open(MANIFEST) as member:
                fields = json.loads(member.read(MAX_MANIFEST_BYTES))
            if fields["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"{file} is a backup of format {fields['format_version']}, and this release "
                    f"reads up to {FORMAT_VERSION}. Upgrade Trajecta."
                )
            yield archive, Contents(**fields)
    except UserError:
        raise
    except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as e:
        raise UserError(f"{file} is damaged, or is not a Trajecta backup: {e}") from None


def _member(name: str) -> str:
    """ZIP takes only Unicode names. The manifest keeps the exact one."""
    return "workspace/" + name.encode(errors="backslashreplace").decode()
