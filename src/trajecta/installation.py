"""Where this installation's code and templates are, and what identifies its software."""

import platform
import sys
from hashlib import sha256
from pathlib import Path
from typing import Any

from trajecta import __version__

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the templates inside the package; a checkout has them at its root.
TEMPLATE_ROOT = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]


def describe_environment() -> dict[str, Any]:
    """The release and source digest of Trajecta, and the versions of Python and every package."""
    # From the names of the metadata folders, which spares parsing hundreds of files.
    folders = (found for place in reversed(sys.path) for found in Path(place).glob("*-*.dist-info"))
    return {
        "trajecta": {"version": __version__, "source": source_digest(PACKAGE)},
        "python": platform.python_version(),
        "packages": dict(folder.stem.lower().split("-")[:2] for folder in folders),
    }


def source_digest(package: Path) -> str:
    """SHA-256 over the package's modules and mapping files, alike for a checkout and its wheel."""
    digest = sha256()
    for path in sorted(package.rglob("*")):
        name = path.relative_to(package)
        if path.suffix in (".py", ".yml") and name.parts[0] != "template":
            digest.update(name.as_posix().encode() + b"\0" + sha256(path.read_bytes()).digest())
    return digest.hexdigest()
