"""Where this installation's code and templates are, and what identifies the code."""

from hashlib import sha256
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the templates inside the package; a checkout has them at its root.
TEMPLATE_ROOT = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]


def source_digest(package: Path) -> str:
    """SHA-256 over the package's modules and mapping files, alike for a checkout and its wheel."""
    digest = sha256()
    for path in sorted(package.rglob("*")):
        name = path.relative_to(package)
        if path.suffix in (".py", ".yml") and name.parts[0] != "template":
            digest.update(name.as_posix().encode() + b"\0" + sha256(path.read_bytes()).digest())
    return digest.hexdigest()
