"""What a stage's result depends on besides data and parameters: its code and its libraries.

The code is found by following imports, including those inside functions. Nothing is imported.
"""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any

from trajecta.installation import PACKAGE

# These run stages, move bytes and print. Their versions shape no result.
PLUMBING = frozenset(
    "click cloudpickle dask distributed dvc dvc_data filelock joblib kedro mlflow omegaconf "  # noqa: SIM905
    "pip setuptools sqlalchemy threadpoolctl tqdm".split()
)
WHOLE = "*"  # in place of the name of one class or function


class ImportGraph:
    """The modules of Trajecta and of a workspace, and the libraries that they import."""

    def __init__(self, workspace: Path, package: Path = PACKAGE) -> None:
        self._workspace, self._package = workspace, package
        self.source_of, self._imports = cache(self._find_source), cache(self._read_imports)
        self._libraries = _Libraries()

    def fingerprint(self, entries: Iterable[str]) -> dict[str, Any]:
        """A digest of the code that `entries` can run, and the version of each library in it.

        An entry is a module, or `module:Class` for what only that class of the module imports.
        """
        files, libraries = self.reach(entries)
        digest = sha256()
        for name, file in sorted(files.items()):
            digest.update(name.encode() + b"\0" + sha256(file.read_bytes()).digest())
        return {
            "code": digest.hexdigest(),
            "python": "{}.{}".format(*sys.version_info),
            "libraries": self._libraries.versions(libraries),
        }

    def reach(self, entries: Iterable[str]) -> tuple[dict[str, Path], set[str]]:
        """The source and data files behind `entries` by relative path, and the other imports."""
        pending = [(e.partition(":")[0], e.partition(":")[2] or WHOLE) for e in entries]
        seen, sources, libraries = set(), set(), set()
        while pending:
            module, part = step = pending.pop()
            if step in seen or not module:
                continue
            seen.add(step)
            pending.append((module.rpartition(".")[0], ""))  # a package's top level runs first
            if file := self.source_of(module):
                sources.add((self._root(module), file))
                pending += self._imports(module, file, part)
            else:
                libraries.add(module.partition(".")[0])
        libraries.discard(self._package.name)  # named by a family that is the workspace's own
        folders = {(root, file.parent) for root, file in sources}
        for root, folder in folders:
            if folder not in (self._workspace, self._package):
                sources |= {(root, file) for file in _data_files(folder)}
        return {file.relative_to(root).as_posix(): file for root, file in sources}, libraries

    def _find_source(self, module: str) -> Path | None:
        """The module's file, if it is Trajecta's or the workspace's."""
        parts = module.split(".")
        if not all(map(str.isidentifier, parts)):
            return None
        stem = self._root(module).joinpath(*parts)
        return next((f for f in (stem / "__init__.py", Path(f"{stem}.py")) if f.is_file()), None)

    def _root(self, module: str) -> Path:
        is_ours = module.partition(".")[0] == self._package.name
        return self._package.parent if is_ours else self._workspace

    def _read_imports(self, module: str, file: Path, part: str) -> list[tuple[str, str]]:
        package = module.split(".")[: None if file.stem == "__init__" else -1]
        imported = []
        for node in _import_statements(ast.parse(file.read_bytes(), file).body, part):
            if isinstance(node, ast.Import):
                imported += [alias.name for alias in node.names]
                continue
            above = package[: len(package) + 1 - node.level] if node.level else []
            origin = ".".join(filter(None, [*above, node.module]))
            inner = (f"{origin}.{alias.name}" for alias in node.names)
            imported += [name if self.source_of(name) else origin for name in inner]
        return [(name, WHOLE) for name in imported]


def _import_statements(body: list[Any], part: str) -> Iterator[ast.Import | ast.ImportFrom]:
    """Those at the top level and in the class or function `part`, but for type checking."""
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node
        elif isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            if part in (WHOLE, node.name):
                yield from _import_statements(node.body, WHOLE)
        elif isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
            yield from _import_statements(node.orelse, part)
        else:
            for block in ("body", "orelse", "finalbody", "handlers", "cases"):
                yield from _import_statements(getattr(node, block, []), part)


def _data_files(folder: Path) -> Iterator[Path]:
    """Templates, mappings and the like: what a package holds that is not Python."""
    for path in folder.iterdir():
        if path.name.startswith((".", "__")) or path.name.endswith((".py", "~")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path / "__init__.py").exists():
            yield from _data_files(path)


class _Libraries:
    """The installed distributions, by the names that they are imported under."""

    def __init__(self) -> None:
        # `packages_distributions` would parse every file list and description, for seconds.
        self._providers: dict[str, list[Distribution]] = {}
        self._named = cache(lambda name: list(distributions(name=name))[:1])
        for found in distributions():
            listed = found.read_text("top_level.txt") or found.read_text("RECORD") or ""
            for name in set(re.findall(r"(?m)^(\w+)(?:/|\.py,|$)", listed)):
                self._providers.setdefault(name, []).append(found)

    def versions(self, imported: set[str]) -> dict[str, str]:
        """Of the distributions that provide `imported`, and of those that they require."""
        pending = [d for name in imported - PLUMBING for d in self._providers.get(name, [])[::-1]]
        versions: dict[str, str] = {}
        while pending:
            name, version, required = _describe(pending.pop())
            if name not in versions and name not in PLUMBING:
                versions[name] = version
                pending += [first for other in required for first in self._named(other)]
        return dict(sorted(versions.items()))


@cache
def _describe(found: Distribution) -> tuple[str, str, list[str]]:
    """A distribution's name and version, and the names of those that it always requires."""
    metadata = found.metadata
    lines = (line for line in metadata.get_all("Requires-Dist", []) if "extra ==" not in line)
    return (
        re.sub(r"[-.]", "_", metadata["Name"].lower()),
        metadata["Version"].partition("+")[0],  # a CPU and a CUDA build count as one
        [re.split(r"[^\w.-]", line)[0] for line in lines],
    )
