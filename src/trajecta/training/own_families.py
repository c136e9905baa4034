"""Importing a family that a user wrote."""

import sys
from importlib import import_module, invalidate_caches
from pathlib import Path
from pkgutil import iter_modules
from traceback import extract_tb
from types import ModuleType

import cloudpickle  # type: ignore[import-untyped]

from trajecta.errors import UserError
from trajecta.locations import FAMILIES, find_workspace


def own_families() -> list[str]:
    """The names of the modules and packages in families/."""
    return [module.name for module in iter_modules([_root() / FAMILIES])]


def import_own(name: str) -> ModuleType:
    """The module with this dotted name, from the workspace or else from an installed package.

    The workspace's modules are read afresh, and are pickled with their code, so a worker needs no
    copy of them.
    """
    root, top = _root(), name.partition(".")[0]
    if top == FAMILIES or (root / f"{top}.py").is_file():
        for stale in [key for key in sys.modules if key.partition(".")[0] == top]:
            del sys.modules[stale]
    before, wrote_none = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(root))
    sys.dont_write_bytecode = True  # cached code would miss an edit made within the same second
    invalidate_caches()
    try:
        module = import_module(name)
    except Exception as error:
        own = [
            frame
            for frame in extract_tb(error.__traceback__)
            if frame.filename.startswith(str(root / top))
        ]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        raise UserError(
            f"The family {name} could not be imported{where}. {type(error).__name__}: {error}"
        ) from None
    finally:
        sys.path.remove(str(root))
        sys.dont_write_bytecode = wrote_none
    for key in sys.modules.keys() - before:
        stem = root.joinpath(*key.split("."))
        if getattr(sys.modules[key], "__file__", None) in (f"{stem}.py", str(stem / "__init__.py")):
            cloudpickle.register_pickle_by_value(sys.modules[key])
    return module


def _root() -> Path:
    try:
        return find_workspace()
    except UserError:
        return Path.cwd()
