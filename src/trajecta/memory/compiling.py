"""Numba decorators for code that allocates nothing, and so can do without reference counts."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])
FLAGS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, njit(cache=True, nogil=True, **FLAGS)(function))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    flags: dict[str, Any] = FLAGS | {"no_cpython_wrapper": True}
    return cast(Function, njit(**flags)(function))
